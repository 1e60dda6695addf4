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
    corner = sheet[-2:, -image_shape[1] :, :3]
    last = np.broadcast_to(shades[-1].reshape(*image_shape[:2], -1), corner.shape)
    assert_allclose(corner, last, atol=1e-6)
    with pytest.raises(InputError, match="6 values"):
        plot.prototypes(model, (2, 2), ax=ax)


@pytest.mark.parametrize(
    "model",
    [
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


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (3, 4)])
def test_a_maps_overview_has_a_plane_for_each_column(shape):
    figure = plot.overview(KohonenMap(shape, random_state=0).fit(X))
    figure.savefig(io.BytesIO(), dpi=20)
    titles = [ax.get_title() for ax in figure.axes if ax.get_title()]
    assert titles == ["U-matrix", "Hits", "Clusters of units", r"\$\bad{\$", *"bcdef"]


def test_component_planes_are_in_the_datas_units():
    model = KohonenMap((3, 4), standardize=True, random_state=0).fit(1000 + X)
    planes = plot.component_planes(model, ["f", 1]).axes
    assert [ax.get_title() for ax in planes] == ["f", "b"]
    assert_array_equal([ax.collections[0].get_array() for ax in planes], model.weights_.T[[5, 1]])
    assert model.weights_.min() > 1000
    with pytest.raises(InputError, match=r"'g'.*Choose from"):
        plot.component_planes(model, ["g"])


def test_a_unit_has_its_commonest_labels_colour_and_is_paler_if_mixed(ax):
    model = KohonenMap((1, 3), radius=0, random_state=0).fit([[0], [5], [9]])
    rows = [[0], [0], [0], [0], [5], [5], [np.nan]]
    plot.labels(model, rows, ["$a", "b", "b", "b", "$a", None, "b"], ax=ax)
    mixed, pure, idle = ax.collections[0].get_facecolors()[model.predict([[0], [5], [9]])]
    legend = ax.get_legend()
    assert [text.get_text() for text in legend.get_texts()] == [r"\$a", "b"]
    assert_allclose(
        [pure[:3], mixed[:3]], [each.get_facecolor()[:3] for each in legend.get_patches()]
    )
    assert (mixed[3], pure[3], idle[3]) == (0.75, 1, 0)
    assert ax.get_title() == "Labels (80% pure)"


def test_a_measurement_is_drawn_as_each_units_mean(ax):
    model = KohonenMap((1, 3), radius=0, random_state=0).fit([[0], [5], [9]])
    plot.labels(model, [[0]] * 20 + [[5]] * 3, [*range(20), 100, 200.0, None], ax=ax)
    means = ax.collections[0].get_array()[model.predict([[0], [5], [9]])]
    assert means.tolist() == [9.5, 150, None]


def test_a_few_numbers_are_labels_in_their_own_order(ax):
    model = KohonenMap((1, 3), random_state=0).fit(X)
    plot.labels(model, X, np.resize([10, 9, np.nan, 2.5], 60), ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["2.5", "9", "10"]
    with pytest.raises(InputError, match="Give them as X"):
        plot.map_overview(model, y=np.zeros(60))


def test_many_labels_are_written_on_their_units(ax):
    model = KohonenMap((4, 4), random_state=0).fit(X)
    plot.labels(model, X, np.arange(60).astype(str), ax=ax)
    assert len(ax.texts) == 16
    for text in ax.texts:
        assert_allclose(text.get_position(), model.positions_[model.labels_[int(text.get_text())]])


@pytest.mark.parametrize("grid", ["square", "hexagonal"])
def test_a_line_runs_between_clusters(grid, ax):
    model = KohonenMap((1, 4), grid=grid, random_state=0).fit([[0], [1], [50], [51]] * 9)
    [edge] = plot.unit_clusters(model, 2, ax=ax).collections[-1].get_segments()
    assert_allclose(edge[:, 0], 1.5)
    assert_allclose(np.ptp(edge[:, 1]), 1 if grid == "square" else 3**-0.5)
