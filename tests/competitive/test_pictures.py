import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from lattinet import (
    ART1,
    Counterpropagation,
    FuzzyART,
    InputError,
    Instar,
    KohonenMap,
    Outstar,
    plot,
)

X = pd.DataFrame(np.random.default_rng(0).random((60, 6)), columns=[r"$\bad{$", *"bcdef"])


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize("grid", ["square", "hexagonal"])
def test_cells_show_the_maps_values_in_its_places(grid, ax):
    model = KohonenMap((3, 4), grid=grid, random_state=0).fit(X)
    cells = plot.u_matrix(model, ax=ax).collections[-1]
    assert_array_equal(cells.get_array(), model.u_matrix().ravel())
    centres = [path.vertices[:-1].mean(axis=0) for path in cells.get_paths()]
    assert_allclose(centres, model.positions_, atol=1e-12)
    assert_array_equal(plot.hits(model, ax=ax).collections[-1].get_array(), model.hits_)
    assert plot.hits(model, X[:7], ax=ax).collections[-1].get_array().sum() == 7


@pytest.mark.parametrize("image_shape", [[2, 3], [2, 1, 3]])
def test_images_keep_their_places_on_the_grid(image_shape, ax):
    model = KohonenMap((2, 5), random_state=0).fit(X)
    model.image_shape_ = image_shape
    sheet = plot.prototypes(model, ax=ax).images[0].get_array()
    shades = (model.weights_ - model.weights_.min()) / np.ptp(model.weights_)
    corner = sheet[-2:, -image_shape[1] :]
    last = np.broadcast_to(shades[-1].reshape(*image_shape[:2], -1), corner.shape)
    assert_allclose(corner, last, atol=1e-6)
    with pytest.raises(InputError, match="6 values"):
        plot.prototypes(model, (2, 2), ax=ax)


@pytest.mark.parametrize(
    "model",
    [
        KohonenMap((1, 1)),
        Instar(),
        Outstar(),
        ART1(threshold=0.1),
        FuzzyART(1),
        Counterpropagation(),
    ],
    ids=repr,
)
def test_every_model_has_an_overview_that_keeps_names_as_text(model):
    figure = plot.overview(model.fit(X, X))
    figure.savefig(io.BytesIO(), dpi=20)
    [table] = [ax for ax in figure.axes if ax.get_title().startswith("Prototypes")]
    assert table.get_xticklabels()[0].get_text() == r"\$\bad{\$"
