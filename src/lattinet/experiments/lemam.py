"""The LEMAM paper's examples and classification results, beside ours."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lattinet._text import number
from lattinet.experiments import lemam_data as data
from lattinet.experiments.lemam_data import Split
from lattinet.experiments.report import Report, Section
from lattinet.memory import HeteroassociativeMemory

Model = Literal["RMAM", "FMAM", "LEMAM"]
Side = Literal["W", "M"]
Decoder = Literal["fix", "round"]

_SIDES: tuple[Side, ...] = get_args(Side)
_DECODERS: tuple[Decoder, ...] = get_args(Decoder)
MODELS: tuple[Model, ...] = get_args(Model)
_PUBLISHED_WINE = {"RMAM": "11 / 0", "FMAM": "76 / 31", "LEMAM": "83 / 33"}
_WEAK = "These are weak classifiers, whose ranking depends on how the labels are coded."


def examples() -> Report:
    """Examples 1 to 4."""
    (X1, Y1), X2, X3, (X4, y4) = data.EXAMPLE_1, data.EXAMPLE_2, data.EXAMPLE_3, data.EXAMPLE_4
    damaged = "3: four patterns, eroded for W and dilated for M"
    sections = [
        _example("1: three pairs", X1, Y1, {"LEMAM": "all"}),
        _example("2: three patterns", X2, X2, {"LEMAM": "all"}),
        _example(
            damaged,
            X3,
            X3,
            {"RMAM": "not all", "FMAM": "all", "LEMAM": "all"},
            data.EXAMPLE_3_DAMAGED,
        ),
        _example("4: four pairs", X4, y4, dict.fromkeys(MODELS, "all")),
    ]
    return Report([*sections, _limits(), _mixed_noise()])


def iris() -> Report:
    """Iris: 100 rows for training and 50 for testing."""
    note = (
        "The published scores were not available to us; ours agree with the published ranking. "
        f"Five values of 1 mm are stored as 2. {_WEAK}"
    )
    return Report(_classification("Iris", data.iris_split(), {}, note))


def wine() -> Report:
    """Wine: 128 rows for training and 50 for testing."""
    note = (
        "The split is inferred: the first 43, 51 and 34 rows of the three classes give all six "
        f"published counts, as 43/50/35 and 43/49/36 do. {_WEAK}"
    )
    return Report(_classification("Wine", data.wine_split(), _PUBLISHED_WINE, note))


def counts(split: Split, model: Model, labels: Sequence[int] = (1, 2, 3)) -> dict[str, list[int]]:
    """Training and test rows right, for each side and decoder, with the label as the one output."""
    y = np.take(labels, split.classes)
    return {
        f"{side}_{decode}": _right(HeteroassociativeMemory(model, side, decode=decode), split, y)
        for side, decode in product(_SIDES, _DECODERS)
    }


def _example(
    title: str,
    X: ArrayLike,
    Y: ArrayLike,
    published: Mapping[Model, str],
    probes: Mapping[str, ArrayLike] | None = None,
) -> Section:
    """`published` is what the paper says of a model, where it says anything."""

    def recalled(model: Model, side: Side) -> int:
        memory = HeteroassociativeMemory(model, side).fit(X, Y)
        return int(memory.recalls(probes[side] if probes else X, Y).sum())

    rows = [
        [model, recalled(model, "W"), recalled(model, "M"), published.get(model, "")]
        for model in MODELS
    ]
    header = ["Memory", "Recalled by W", "Recalled by M", "Published"]
    return Section(f"Example {title}", header, rows)


def _right(estimator: BaseEstimator, split: Split, y: np.ndarray) -> list[int]:
    right = estimator.fit(split.X[split.training], y[split.training]).predict(split.X) == y
    return [int(right[rows].sum()) for rows in (split.training, ~split.training)]


def _best(split: Split, model: Model, labels: Sequence[int] = (1, 2, 3)) -> tuple[str, str]:
    """The side and decoder that do best on the training rows, and their counts."""
    setting, right = max(counts(split, model, labels).items(), key=lambda item: item[1][0])
    return setting.replace("_", ", "), "{} / {}".format(*right)


def _classification(name: str, split: Split, published: dict[str, str], note: str) -> list[Section]:
    baselines = {
        "Majority class": DummyClassifier(),
        "Nearest neighbour, standardised": make_pipeline(StandardScaler(), KNeighborsClassifier(1)),
    }
    rows = [[model, *_best(split, model), published.get(model, "")] for model in MODELS]
    rows += [
        [baseline, "", "{} / {}".format(*_right(estimator, split, split.classes)), ""]
        for baseline, estimator in baselines.items()
    ]
    sizes = f"{split.training.sum()} training / {(~split.training).sum()} test rows"
    codings = [
        [", ".join(map(str, labels)), *(_best(split, model, labels)[1] for model in MODELS)]
        for labels in ((1, 2, 3), (3, 2, 1), (2, 3, 4))
    ]
    return [
        Section(
            f"{name}: right, of {sizes}",
            ["Model", "Side, decoder", "Ours", "Published"],
            rows,
            note,
        ),
        Section(f"{name}, with the classes coded in other ways", ["Labels", *MODELS], codings),
    ]


def _limits() -> Section:
    X, y = (np.array(values, float) for values in data.EXAMPLE_4)
    rows = []
    for model, side in product(MODELS, _SIDES):
        memory, cells = HeteroassociativeMemory(model, side).fit(X, y), []
        for pattern, feature in data.EXAMPLE_4_CELLS:
            # A cell that alone supports the output may not move in the tolerated direction either.
            probe = X[[pattern]]
            probe[0, feature] *= 0.75 if side == "W" else 1.5
            free = memory.recalls(probe, y[[pattern]])[0]
            relation = "=" if not free else "<=" if side == "W" else ">="
            cells.append(f"{relation} {number(memory.noise_limit(y)[pattern, feature], 4)}")
        rows.append([f"{model} {side}", *cells])
    header = [f"x{j + 1}{pattern + 1} = {X[pattern, j]:g}" for pattern, j in data.EXAMPLE_4_CELLS]
    note = (
        "xJL is feature J of pattern L. The published table was not available to us; this one is "
        "derived from Theorem 5. The papers call the sides A and B in FMAM, and V and T in LEMAM."
    )
    return Section(
        "Example 4: what one input may be with recall intact", ["Memory", *header], rows, note
    )


def _mixed_noise() -> Section:
    """Scale the five cells in every way that raises some and lowers others."""
    X, y = (np.array(values, float) for values in data.EXAMPLE_4)
    patterns, features = np.transpose(data.EXAMPLE_4_CELLS)
    cases = [
        factors
        for factors in product((0.75, 1, 1.5), repeat=len(data.EXAMPLE_4_CELLS))
        if min(factors) < 1 < max(factors)
    ]
    probes = np.tile(X, (len(cases), 1, 1))
    probes[:, patterns, features] *= cases
    rows = probes.reshape(-1, X.shape[1])

    def survived(model: Model, side: Side) -> int:
        memory = HeteroassociativeMemory(model, side).fit(X, y)
        recalled = memory.recalls(rows, np.tile(y, len(cases)))
        return int(recalled.reshape(len(cases), -1).all(axis=1).sum())

    return Section(
        f"Example 4: of {len(cases)} cases of mixed noise, those with all four pairs recalled",
        ["Memory", "W", "M"],
        [[model, survived(model, "W"), survived(model, "M")] for model in MODELS],
        "These cases are ours: each of those five inputs is scaled by 0.75, 1 or 1.5. LEMAM's V "
        "and RMAM's M do equally well, so LEMAM's lead depends on the noise chosen.",
    )
