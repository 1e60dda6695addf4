"""The fixed table of models, which can be read without loading any of them."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from lattinet._base import Model


class Kind(NamedTuple):
    """What `lattinet fit KIND` builds: one class without a target, and one with."""

    family: str
    unsupervised: str | None
    supervised: str | None
    summary: str


KINDS = {
    "robust": Kind(
        "memory", "RobustMemory", None, "Return the stored pattern, whatever the noise."
    ),
    "classifier": Kind("tables", None, "LatticeClassifier", "Classify rows, and say why."),
    "regressor": Kind("tables", None, "LatticeRegressor", "Predict a number, and say why."),
    "detector": Kind("tables", "LatticeDetector", None, "Flag unusual rows, and say why."),
    "imputer": Kind("tables", "LatticeImputer", None, "Fill gaps, and correct bad values."),
    "memory": Kind(
        "memory",
        "AutoassociativeMemory",
        "HeteroassociativeMemory",
        "Morphological memory (RMAM, FMAM, LEMAM), for one-sided damage.",
    ),
    "kernel": Kind("memory", "KernelMemory", "KernelMemory", "Ritter's kernel method."),
    "empirical-kernel": Kind("memory", "EmpiricalKernelMemory", None, "EFMAM, for mixed noise."),
    "pairwise": Kind("memory", None, "PairwiseMemory", "Recall every stored pair (FDSHMM)."),
    "hopfield": Kind("memory", "HopfieldNetwork", None, "The classical baseline."),
    "perceptron": Kind("fuzzy", None, "RecurrentFuzzyPerceptron", "Max-min fuzzy perceptron."),
    "takagi-sugeno": Kind(
        "fuzzy", None, "TakagiSugenoRegressor", "Fuzzy rules that predict a number."
    ),
    "multilayer": Kind(
        "fuzzy", None, "FuzzyMultilayerPerceptron", "A network on low, medium and high."
    ),
    "linguistic": Kind(
        "fuzzy", None, "LinguisticPerceptron", "A perceptron that learns from rows and rules."
    ),
    "instar": Kind("competitive", None, "Instar", "Learn the input behind each output."),
    "outstar": Kind("competitive", None, "Outstar", "Learn the output behind each input."),
    "kohonen": Kind("competitive", "KohonenMap", None, "Self-organising map."),
    "counterpropagation": Kind(
        "competitive", None, "Counterpropagation", "A Kohonen layer feeding an outstar layer."
    ),
    "art1": Kind("competitive", "ART1", None, "Adaptive resonance on bits."),
    "fuzzy-art": Kind("competitive", "FuzzyART", None, "Adaptive resonance on graded values."),
    "artmap": Kind("competitive", None, "FuzzyARTMAP", "Adaptive resonance that learns labels."),
}

# The names that the papers use, each with the KIND and the options that it stands for.
PAPER_NAMES = {
    "rmam": "memory --algebra difference",
    "fmam": "memory --algebra ratio",
    "lemam": "memory --algebra log",
    "cmam": "memory --algebra complex",
    "efmam": "empirical-kernel",
    "fdshmm": "pairwise",
    "rfp": "perceptron",
    "fuzzy-mlp": "multilayer",
    "fpnn": "linguistic",
    "anfis": "takagi-sugeno --order 1",
    "som": "kohonen",
    "fuzzy-artmap": "artmap",
}

# Each public class, and the family that holds it.
MODELS = {
    name: kind.family
    for kind in KINDS.values()
    for name in (kind.unsupervised, kind.supervised)
    if name is not None
}


def kind_arguments(name: str) -> list[str]:
    """The arguments of `lattinet fit` that a KIND or a paper's name means, in any letter case."""
    key = name.lower()
    return PAPER_NAMES[key].split() if key in PAPER_NAMES else [key if key in KINDS else name]


def model_class(name: str) -> "type[Model]":
    """Import one of `MODELS`."""
    return getattr(import_module(f"lattinet.{MODELS[name]}"), name)
