"""The experiments that `lattinet reproduce` runs, each loaded only when it is asked for."""

from importlib import import_module

from lattinet.errors import InputError
from lattinet.experiments.report import Report

# Each name is a function in the module beside it.
EXPERIMENTS = {
    "examples": "lemam",
    "iris": "lemam",
    "wine": "lemam",
    "capacity": "curves",
    "noise": "curves",
    "perceptron": "convergence",
    "multilayer": "networks",
    "linguistic": "networks",
    "sugeno": "networks",
    "outstar": "learning",
    "kohonen": "learning",
}
# The experiments for each paper, under its model's name or its first author's.
PAPERS = {
    ("lemam", "feng"): ("examples", "iris", "wine"),
    ("rmam", "ritter"): ("examples", "iris", "wine", "capacity", "noise"),
    ("fmam", "wang"): ("examples", "iris", "wine"),
    ("efmam", "fdshmm", "hopfield"): ("capacity", "noise"),
    ("rfp", "recurrent-fuzzy-perceptron", "fuzzy-perceptron", "liu", "yang"): ("perceptron",),
    ("fuzzy-mlp", "pal", "mitra"): ("multilayer",),
    ("fpnn", "chen"): ("linguistic",),
    ("takagi-sugeno", "takagi", "anfis", "wu"): ("sugeno",),
    ("instar", "grossberg"): ("outstar",),
    ("som",): ("kohonen",),
}
CHOICES = f"{', '.join(EXPERIMENTS)}; or a paper: {', '.join(names[0] for names in PAPERS)}"


def find(name: str) -> tuple[str, ...]:
    """The experiments that an experiment's or a paper's name stands for, in any letter case."""
    key = "-".join(name.lower().replace("_", " ").split())
    found = next((each for names, each in PAPERS.items() if key in names), None)
    if found is None and key not in EXPERIMENTS:
        raise InputError(f"There is no experiment or paper {name!r}. Try {CHOICES}.")
    return found or (key,)


def run(name: str) -> Report:
    """Run one of `EXPERIMENTS`."""
    return getattr(import_module(f"lattinet.experiments.{EXPERIMENTS[name]}"), name)()
