"""Hiding gross errors before the models learn, or they would take them for a column's own tails."""

import numpy as np
from scipy.stats import rankdata

from lattinet.tables.repair._marginal import Marginal
from lattinet.tables.repair._numbers import judge_alone

_GROSS = 1e3  # The odds of damage at which a column alone shows that a cell should not be learned.
_TRIM = 0.05  # The most that such cells can be of either end of a column.
_MARKERS = 10.0 ** np.arange(2, 10) - 1  # Such as -999, which stands for a gap however common.
# Outliers are a real group, such as the flights to Hawaii, if this many rows, and this fraction of
# them, also have one rare category or lie in one tail of another column.
_FEWEST_ROWS, _AGREEING, _RARE = 4, 0.75, 0.06


def hide_gross_errors(
    values: np.ndarray, numbers: np.ndarray, categories: np.ndarray
) -> np.ndarray:
    """Give a copy with gaps in place of such errors, in the columns that `numbers` lists."""
    screened, tails = values.copy(), None
    for index in numbers.tolist():
        cells = values[:, index]
        rows = np.flatnonzero(cells == cells)
        rows = rows[_gross_errors(cells[rows])]
        screened[rows, index] = np.nan
        rows = rows[~np.isin(abs(cells[rows]), _MARKERS)]
        if len(rows) < _FEWEST_ROWS:
            continue
        if tails is None:
            tails = np.column_stack([_tails(values[:, numbers]), values[:, categories]])
        others = tails[:, np.append(numbers, categories) != index]
        is_high = cells[rows] > np.nanmedian(cells)
        for group in (rows[is_high], rows[~is_high]):
            if len(group) >= _FEWEST_ROWS and _agree(others, group):
                screened[group, index] = cells[group]
    return screened


def _gross_errors(cells: np.ndarray) -> np.ndarray:
    marked = np.isin(abs(cells), _MARKERS)
    marginal = Marginal.fit(cells[~marked | (marked.mean() > 0.5)], trim=_TRIM)
    return judge_alone(marginal, cells).evidence > np.log(_GROSS)


def _tails(numbers: np.ndarray) -> np.ndarray:
    """Give -1 and 1 for each column's lowest and highest values, and 0 or NaN for the rest."""
    ranks = rankdata(numbers, axis=0, nan_policy="omit") / ((numbers == numbers).sum(axis=0) + 1)
    return np.sign(ranks - 0.5) * (abs(ranks - 0.5) > 0.5 - _RARE * 0.9)


def _agree(codes: np.ndarray, group: np.ndarray) -> bool:
    usual = np.sort(codes[group], axis=0)[len(group) // 2]  # A code that most have is the median.
    alike = codes == usual
    return bool(((alike[group].mean(axis=0) >= _AGREEING) & (alike.mean(axis=0) <= _RARE)).any())
