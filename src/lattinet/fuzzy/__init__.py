"""The recurrent max-min fuzzy perceptron, and the test of what it can learn."""

from lattinet.fuzzy._diagnosis import Diagnosis, diagnose
from lattinet.fuzzy._perceptron import RecurrentFuzzyPerceptron

__all__ = ["Diagnosis", "RecurrentFuzzyPerceptron", "diagnose"]
