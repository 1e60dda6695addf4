"""Associative and competitive learning: stars, Kohonen layers and adaptive resonance."""

from lattinet.competitive._art import ART1, FuzzyART
from lattinet.competitive._artmap import FuzzyARTMAP
from lattinet.competitive._counterpropagation import Counterpropagation
from lattinet.competitive._kohonen import KohonenMap
from lattinet.competitive._stars import Instar, Outstar

__all__ = [
    "ART1",
    "Counterpropagation",
    "FuzzyART",
    "FuzzyARTMAP",
    "Instar",
    "KohonenMap",
    "Outstar",
]
