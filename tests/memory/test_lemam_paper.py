import pytest

from lattinet.experiments import lemam, lemam_data


@pytest.mark.parametrize("model", lemam.MODELS)
@pytest.mark.parametrize(
    ("name", "key", "labels"),
    [
        ("iris", "counts", (1, 2, 3)),
        ("wine", "counts", (1, 2, 3)),
        ("wine", "counts_labels_3_2_1", (3, 2, 1)),
        ("wine", "counts_labels_2_3_4", (2, 3, 4)),
    ],
)
def test_counts(golden, name, key, labels, model):
    split = getattr(lemam_data, f"{name}_split")()
    assert lemam.counts(split, model, labels) == golden[name][key][model]


def test_wine_matches_the_published_counts_and_loses_to_a_neighbour():
    *memories, majority, neighbour = lemam.wine().sections[0].rows
    assert [row[2] for row in memories] == [row[3] for row in memories]
    assert (memories[2][2], majority[2], neighbour[2]) == ("83 / 33", "51 / 20", "128 / 48")


def test_iris_baselines():
    assert [row[2] for row in lemam.iris().sections[0].rows[-2:]] == ["37 / 13", "100 / 46"]


def test_examples_match_the_paper(golden):
    *examples, limits, mixed = lemam.examples().sections
    assert [[row[1:] for row in section.rows] for section in examples] == [
        [[2, 2, ""], [2, 2, ""], [3, 3, "all"]],
        [[3, 3, ""], [3, 3, ""], [3, 3, "all"]],
        [[3, 3, "not all"], [4, 4, "all"], [4, 4, "all"]],
        [[4, 4, "all"]] * 3,
    ]
    assert "180 cases" in mixed.title
    assert mixed.rows == [["RMAM", 17, 115], ["FMAM", 0, 0], ["LEMAM", 115, 17]]
    for name, *cells in limits.rows:
        model, side = name.split()
        expected = golden["example4"]["single_cell_recall_condition"][model][side]
        for cell, (relation, bound) in zip(cells, expected, strict=True):
            assert cell.split()[0] == relation.replace("==", "=")
            assert float(cell.split()[1]) == pytest.approx(bound, rel=1e-4)
