"""Ensembles of small lattice memories, for classification and anomaly detection.

A *coordinate* is a standardised column, or the indicator of a category. A *face* is a weighted sum
of coordinates. A *cell* remembers a group of rows by each face's least and greatest value. A
*member* is a set of faces with its cells, and a row's *residual* says how far it lies outside one.
"""

from lattinet.ensemble._explanations import Bound, Finding, Prediction
from lattinet.ensemble.classifier._model import LatticeClassifier
from lattinet.ensemble.detector._model import LatticeDetector

__all__ = ["Bound", "Finding", "LatticeClassifier", "LatticeDetector", "Prediction"]
