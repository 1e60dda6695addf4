"""Linear algebra over semirings: products, best paths, eigenvalues and greatest solutions."""

from lattinet.linalg._closure import CycleError, closure
from lattinet.linalg._eigen import EigResult, eig
from lattinet.linalg._product import matmul
from lattinet.linalg._residuation import solve

__all__ = ["CycleError", "EigResult", "closure", "eig", "matmul", "solve"]
