"""The part that users call "cells": boxes cut until each holds one class, and a vote among them."""

from lattinet.tables.learners.boxes._part import BoxEnsemble

__all__ = ["BoxEnsemble"]
