"""Run every benchmark, or those named, each in a process of its own."""

import argparse
import subprocess
import sys
from pathlib import Path

TOPICS = (
    "products",
    "memories",
    "related_memories",
    "restoration",
    "classification",
    "prediction",
    "feeds",
    "amounts",
    "answers",
    "texts",
    "explanations",
    "anomalies",
    "guard",
    "later_batches",
    "repair",
    "scans",
    "tropical",
    "morphology",
    "layers",
    "fuzzy_networks",
    "takagi_sugeno",
    "files",
    "competitive",
    "perceptron",
    "growth",
    "commands",
    "cluster",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(TOPICS))
parser.add_argument("--data", type=Path, help="holds the folders that docs/quality.md lists")
options = parser.parse_args()
if unknown := set(options.topics) - set(TOPICS):
    parser.error(f"no such topic: {min(unknown)}")

data = options.data and str(options.data)
for topic in options.topics or TOPICS:
    print(f"\n## {topic}", flush=True)
    script = f"from benchmarks.{topic} import main; main({data!r})"
    subprocess.run([sys.executable, "-c", script], check=True)
