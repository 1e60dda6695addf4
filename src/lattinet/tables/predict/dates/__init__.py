"""What a predictor does with a date column, so that it is right about later dates too."""

from lattinet.tables.predict.dates._learning import Backtest, learn_timeline, raised
from lattinet.tables.predict.dates._timeline import DatedAttribution, Timeline
from lattinet.tables.predict.dates._trend import AHEAD

__all__ = ["AHEAD", "Backtest", "DatedAttribution", "Timeline", "learn_timeline", "raised"]
