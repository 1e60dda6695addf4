"""What a predictor does with a date column, so that it is right about later dates too."""

from lattinet.tables.predict.dates._calendar import MONTH_DAYS, Calendar
from lattinet.tables.predict.dates._learning import Backtest, learn_timeline
from lattinet.tables.predict.dates._series import Series
from lattinet.tables.predict.dates._timeline import DatedAttribution, Timeline
from lattinet.tables.predict.dates._trend import Season, Trend

__all__ = [
    "MONTH_DAYS",
    "Backtest",
    "Calendar",
    "DatedAttribution",
    "Season",
    "Series",
    "Timeline",
    "Trend",
    "learn_timeline",
]
