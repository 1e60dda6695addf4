"""Pictures of the detector, and of a detector's or a classifier's boxes."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from lattinet._base.validation import Rows
from lattinet.columns.scaling import SQUASHED
from lattinet.errors import InputError
from lattinet.plot._style import axes, label, new_figure
from lattinet.tables.geometry.projections import MIDDLE

if TYPE_CHECKING:
    from lattinet.tables.guard.rows._model import LatticeDetector
    from lattinet.tables.guard.rows._scoring import Scorer
    from lattinet.tables.learners.boxes import BoxEnsemble
    from lattinet.tables.predict import LatticeClassifier

Boxed: TypeAlias = "LatticeClassifier | LatticeDetector"

_MOST_LABELS = 30  # That can be read along an axis.
_MOST_BOXES = 500  # More would hide each other.
_COLOURS, _ALARM_COLOUR = 10, 3  # In Matplotlib's cycle.
_LARGEST_SINH = 700  # Short of overflow.


def member_cells(
    model: Boxed,
    X: Rows | None = None,
    *,
    columns: tuple[str, str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one member's cells on two numeric columns, for a classifier or a detector.

    The rows of `X` are drawn too, coloured by the model's answer. `columns` are names. By default
    they are a classifier's two most important, or the first two that a member bounds.
    """
    part, classes = _boxed_part(model), getattr(model, "classes_", None)
    if part is None:
        raise InputError('The model has no cells to draw. Fit it with "cells" among its parts.')
    projections = _column_projections(model, part)
    member, shown = _choose(model, projections, columns)
    boxes = np.arange(len(part.members.bounds))[part.members.boxes(member)]
    codes = np.zeros(len(boxes), int)
    if forest := getattr(part, "forest", None):
        boxes = boxes[np.argsort(-forest.sizes[boxes], kind="stable")[:_MOST_BOXES]]
        codes = forest.classes[boxes]
    across, up = (_extents(part, member, projections[member, column], boxes) for column in shown)
    corners = list(np.stack([across[:, [0, 1, 1, 0]], up[:, [0, 0, 1, 1]]], axis=2))
    ax = axes(ax)
    ax.add_collection(PolyCollection(corners, facecolors=_colours(codes), alpha=0.12))
    ax.add_collection(PolyCollection(corners, facecolors="none", edgecolors=_colours(codes)))
    if X is not None:
        answers, points = model.predict(X), model._encode(X, lenient=True).values[:, shown]
        codes = _ALARM_COLOUR * (answers < 0) if classes is None else classes.searchsorted(answers)
        ax.scatter(points[:, 0], points[:, 1], s=10, c=_colours(codes), zorder=3)
    if classes is not None and len(classes) <= _COLOURS:
        patches = [Patch(color=colour) for colour in _colours(np.arange(len(classes)))]
        ax.legend(patches, [label(name) for name in classes], frameon=False)
    names = model._input_names()
    ax.set(xlabel=label(names[shown[0]]), ylabel=label(names[shown[1]]))
    ax.set_title("The cells of one member")
    ax.autoscale_view()
    return ax


def has_boxes(model: Boxed) -> bool:
    """Whether `member_cells` has anything to draw."""
    part = _boxed_part(model)
    return part is not None and any((_column_projections(model, part) >= 0).sum(axis=1) >= 2)


def blame_map(detector: "LatticeDetector", X: Rows, *, ax: Axes | None = None) -> Axes:
    """Draw the flagged rows of `X` against its columns, darker where the blame lies.

    Only the 30 oddest rows, and the 30 columns most blamed in them, are shown.
    """
    encoded = detector._encode_rows(X)
    margins = detector._scores(encoded) - detector.offset_
    rows = np.sort(np.argsort(margins, kind="stable")[: min(_MOST_LABELS, (margins < 0).sum())])
    ax = axes(ax)
    ax.set_title(f"{(margins < 0).sum():,} of {len(margins):,} rows flagged")
    if not len(rows):
        ax.set_axis_off()
        return ax
    blame = detector._blame(detector._values(encoded)[rows])
    shares = blame / blame.max(axis=1, keepdims=True).clip(1e-12)
    columns = np.sort(np.argsort(-shares.sum(axis=0), kind="stable")[:_MOST_LABELS])
    image = ax.imshow(shares[:, columns], cmap="Reds", norm=PowerNorm(5, vmin=0), aspect="auto")
    names = detector._input_names()
    ax.set_xticks(range(len(columns)), [label(names[c]) for c in columns], rotation=45, ha="right")
    ax.set_yticks(range(len(rows)), [f"row {row}" for row in rows])
    ax.figure.colorbar(
        image, ax=ax, ticks=[0, 0.7, 0.8, 0.9, 1], label="blame, as a share of the row's largest"
    )
    return ax


def overview(detector: "LatticeDetector") -> Figure:
    boxed = has_boxes(detector)
    figure = new_figure(10 if boxed else 6.4)
    ax, *rest = figure.subplots(1, 1 + boxed, squeeze=False)[0]
    ax.hist(detector.calibration_, bins=40, log=True)
    ax.axvline(detector.offset_, color=f"C{_ALARM_COLOUR}", label="alarms lie to the left")
    ax.legend(frameon=False)
    ax.set(title="Held-out scores of the training rows", xlabel="score", ylabel="rows")
    if boxed:
        member_cells(detector, ax=rest[0])
    return figure


def _boxed_part(model: Boxed) -> "BoxEnsemble | Scorer | None":
    model._check_fitted()
    return getattr(model, "_cells" if hasattr(model, "classes_") else "_scorer")


def _column_projections(model: Boxed, part: "BoxEnsemble | Scorer") -> np.ndarray:
    """Give members by columns: a projection that is just that column of numbers, or -1."""
    features, leads = model._encoder.features, part.members.terms[..., 0]
    is_number = np.array([feature.kind == "number" for feature in features])
    scaling = part.coordinates.scaling
    plain = is_number[scaling.columns] & (scaling.kinds <= SQUASHED)
    alone = plain[leads] & ~part.members.weights[..., 1:].any(axis=2)
    members, projections = np.nonzero(alone)
    found = np.full((len(leads), model.n_features_in_), -1)
    found[members, scaling.columns[leads[alone]]] = projections
    return found


def _choose(
    model: Boxed, projections: np.ndarray, columns: tuple[str, str] | None
) -> tuple[int, list[int]]:
    """Give a member, and two columns that it bounds."""
    names = model._input_names()
    if columns is None:
        merits = 1 + getattr(model, "feature_importances_", -np.linspace(0, 0.5, len(names)))
    elif len(set(columns)) == 2 and set(columns) <= set(names):
        merits = np.array([{columns[0]: 2, columns[1]: 1}.get(name, 0) for name in names])
    else:
        raise InputError(f"columns is {columns!r}. Give the names of two of the model's columns.")
    offered = np.where(projections >= 0, merits, 0)
    best = np.argsort(-offered, axis=1, kind="stable")[:, :2]
    pairs = np.take_along_axis(offered, best, axis=1)
    if len(names) < 2 or not pairs.all(axis=1).any():
        raise InputError("No member bounds two such columns. Choose two numeric columns that vary.")
    member = int(pairs.prod(axis=1).argmax())
    return member, best[member].tolist()


def _extents(
    part: "BoxEnsemble | Scorer", member: int, projection: int, boxes: np.ndarray
) -> np.ndarray:
    """Give boxes by ends, in the units of the one column that the projection reads."""
    members, scaling = part.members, part.coordinates.scaling
    place = members.terms[member, projection, 0]
    weight = float(members.weights[member, projection, 0])
    ends = (members.bounds[boxes, :, projection] - MIDDLE) / weight
    ends = scaling.offsets[place] + scaling.scales[place] * ends
    if scaling.kinds[place] != SQUASHED:
        return ends
    unbent = np.sinh(ends.clip(-_LARGEST_SINH, _LARGEST_SINH))
    return scaling.centres[place] + scaling.knees[place] * unbent


def _colours(codes: np.ndarray) -> list[str]:
    return [f"C{code % _COLOURS}" for code in codes]
