import io

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from lattinet import RecurrentFuzzyPerceptron, plot

X, y = pd.DataFrame({"_smoke": [0.9, 0.1], r"$\bad{$": [0.2, 0.8]}), [1, 0]


def drawn(model):
    figure = plot.overview(model)
    figure.savefig(io.BytesIO(), dpi=20)
    return figure.axes[0]


def test_training_is_drawn_as_a_named_line_for_each_weight():
    model = RecurrentFuzzyPerceptron("gradient").fit(X, y)
    ax = drawn(model)
    assert_array_equal([line.get_ydata()[:-1] for line in ax.lines[:3]], model.history_.T)
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert names == ["_smoke", r"\$\bad{\$", "feedback"]


def test_the_exact_solution_is_drawn_as_bars():
    ax = drawn(RecurrentFuzzyPerceptron().fit(X, y))
    assert [bar.get_width() for bar in ax.patches] == [1, 0, 0]


def test_of_many_columns_the_strongest_are_named():
    wide = np.array([np.arange(40) == 33, np.arange(40) != 33])
    ax = drawn(RecurrentFuzzyPerceptron("delta").fit(wide, y))
    assert "x33" in [text.get_text() for text in ax.get_legend().get_texts()]
