"""The data of Feng et al., "Logarithmic and exponential morphological associative memories"."""

from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_iris, load_wine

EXAMPLE_1 = [[4, 2, 4], [3, 3, 9], [5, 25, 125]], [[16, 2, 4], [9, 3, 3], [25, 25, 5]]
EXAMPLE_2 = [[9, 3, 81], [2, 4, 8], [4, 4, 4]]
EXAMPLE_3 = [[45, 23, 13, 3], [55, 23, 40, 13], [51, 37, 15, 4], [63, 33, 60, 25]]
EXAMPLE_3_DAMAGED = {
    "W": [[45, 23, 1, 3], [55, 2, 40, 13], [5, 37, 15, 4], [6, 3, 6, 25]],
    "M": [[1000, 23, 130, 3], [55, 23, 40, 13], [51, 370, 15, 4], [63, 33, 60, 250]],
}
EXAMPLE_4 = [[2, 4, 16, 32], [4, 8, 32, 64], [8, 16, 64, 128], [16, 32, 128, 256]], [2, 4, 8, 16]
EXAMPLE_4_CELLS = [(0, 0), (1, 1), (3, 2), (2, 3), (3, 3)]  # Pattern and feature.

# scikit-learn's rows, in the order of the SAS sample library's listing, read column by column.
_IRIS_ORDER = """
    49 133 70 147 143 117 106 51 80 37 124 122 93 127 134 44 0 47 4 96 102 57 34 58 8 2 130 121
    9 88 98 16 63 112 41 53 21 100 132 6 22 69 23 56 36 71 146 84 43 123 125 24 128 65 66 78 135
    129 137 94 118 59 60 3 61 62 86 72 99 17 64 89 113 75 27 48 54 141 91 116 55 144 145 30 115
    131 92 29 45 25 13 126 67 79 136 31 138 95 119 85 81 120 39 107 87 73 104 109 52 11 18 76
    114 140 68 83 101 148 105 50 149 28 42 38 90 46 35 14 1 26 15 142 32 103 33 5 7 82 97 40 108
    10 74 139 110 111 12 19 20 77
"""
_WINE_TRAINING_ROWS = (43, 51, 34)


class Split(NamedTuple):
    """Rows, their classes counted from 0, and which rows are for training."""

    X: np.ndarray
    classes: np.ndarray
    training: np.ndarray


def iris_split() -> Split:
    """Fisher's Iris in millimetres. The log algebra cannot store a 1, so those become 2."""
    X, classes = load_iris(return_X_y=True)
    order = np.array(_IRIS_ORDER.split(), int)
    return Split(np.maximum(np.round(10 * X[order]), 2), classes[order], np.arange(150) < 100)


def wine_split() -> Split:
    """Wine times 100, trained on the first rows of each class."""
    X, classes = load_wine(return_X_y=True)
    place_in_class = np.arange(len(X)) - np.searchsorted(classes, classes)
    return Split(100 * X, classes, place_in_class < np.take(_WINE_TRAINING_ROWS, classes))
