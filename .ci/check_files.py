"""Refuse large or stray files. `make lint` runs this in the repository's root."""

import shutil
import subprocess
import sys
from pathlib import Path

MOST_BYTES = 1_000_000
TOP_FILES = {
    *("README.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE"),
    *("Makefile", "pyproject.toml", ".gitignore"),
}
# The endings that each folder's files may have.
FOLDERS = {
    ".ci": {"", ".py"},
    "benchmarks": {".py"},
    "docs": {".md", ".png", ".py"},
    "src": {".py", ".pyi", ".typed", ".jinja"},
    "tests": {".py", ".csv", ".json", ".npz"},
}


def listed(*options: str) -> list[Path]:
    """The files that `git ls-files` gives. There are none without git or a repository."""
    if not shutil.which("git") or not Path(".git").exists():
        return []
    command = ["git", "ls-files", "-z", *options]
    names = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.split("\0")
    return [path for path in map(Path, names) if path.is_file()]


def faults() -> list[str]:
    """A large file counts even before it is added, since the history would keep it for good."""
    large = [
        f"{path} is over {MOST_BYTES:,} bytes. Delete it, or name it in .gitignore."
        for path in listed("--cached", "--others", "--exclude-standard")
        if path.stat().st_size > MOST_BYTES
    ]
    stray = [
        f"{path} does not belong there. Remove it, or allow it in .ci/check_files.py."
        for path in listed("--cached")
        if str(path) not in TOP_FILES and path.suffix not in FOLDERS.get(path.parts[0], ())
    ]
    return large + stray


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
