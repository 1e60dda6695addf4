"""What a predictor does with a date column, so that it is right about later dates too."""

from lattinet.tables.predict.dates._learning import Backtest, learn_timeline
from lattinet.tables.predict.dates._timeline import DatedAttribution, Timeline

__all__ = ["Backtest", "DatedAttribution", "Timeline", "learn_timeline"]
