"""Crisp rules: oblivious trees, fitted by boosting."""

from lattinet.tables.learners.trees._boosting import FULL, QUICK, Effort
from lattinet.tables.learners.trees._part import Rules, rules_from_2

__all__ = ["FULL", "QUICK", "Effort", "Rules", "rules_from_2"]
