"""Associative memories."""

from importlib import import_module
from typing import Any

_HOMES = {
    "AutoassociativeMemory": "morphological",
    "HeteroassociativeMemory": "morphological",
    "merge": "morphological",
    "RobustMemory": "robust",
    "KernelMemory": "kernel",
    "EmpiricalKernelMemory": "empirical",
    "PairwiseMemory": "pairwise",
    "HopfieldNetwork": "hopfield",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"lattinet.memory.{_HOMES[name]}"), name)
