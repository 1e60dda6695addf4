"""The parts of a prediction, each a set of rules over bounds, and their blend."""
