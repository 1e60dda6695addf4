"""Pictures of the classifier and the detector."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from lattinet.ensemble._coordinates import LINEAR, SQUASHED
from lattinet.errors import InputError
from lattinet.plot._style import axes, label, new_figure

_MOST_LABELS = 30
_MOST_CELLS = 500
_COLOURS = 10


def member_cells(
    model: Any, X: Any = None, *, columns: tuple[str, str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw one member's cells on two numeric columns, for a classifier or a detector.

    The rows of `X` are drawn too, coloured by the model's answer. `columns` are names. By default
    they are a classifier's two most important, or the first two that a member bounds.
    """
    faces = _column_faces(model)
    member, places = _choose(model, faces, columns)
    cells = np.arange(len(model.cell_bounds_))[model._member_cells(member)]
    is_classifier = hasattr(model, "classes_")
    if is_classifier:
        cells = cells[np.argsort(-model.cell_sizes_[cells], kind="stable")[:_MOST_CELLS]]
    across, up = (_extents(model, member, faces[member, place], cells) for place in places)
    corners = np.stack([across[:, [0, 1, 1, 0]], up[:, [0, 0, 1, 1]]], axis=2)
    colours = _colours(model.cell_classes_[cells] if is_classifier else np.zeros(len(cells), int))
    ax = axes(ax)
    ax.add_collection(PolyCollection(list(corners), facecolors=colours, alpha=0.12))
    ax.add_collection(PolyCollection(list(corners), facecolors="none", edgecolors=colours))
    if X is not None:
        answers = model.predict(X)
        codes = np.searchsorted(model.classes_, answers) if is_classifier else 3 * (answers < 0)
        points = model._read_rows(X)[0][:, places]
        ax.scatter(points[:, 0], points[:, 1], s=10, c=_colours(codes), zorder=3)
    if is_classifier and len(model.classes_) <= _COLOURS:
        patches = [Patch(color=colour) for colour in _colours(np.arange(len(model.classes_)))]
        ax.legend(patches, [label(name) for name in model.classes_], frameon=False)
    names = model._input_names()
    ax.set(xlabel=label(names[places[0]]), ylabel=label(names[places[1]]))
    ax.set_title("The cells of one member")
    ax.autoscale_view()
    return ax


def blame_map(detector: Any, X: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the flagged rows of `X` against its columns, darker where the blame lies.

    Only the 30 oddest rows, and the 30 columns most blamed in them, are shown.
    """
    margins = detector.decision_function(X)
    rows = np.sort(np.argsort(margins, kind="stable")[: min(_MOST_LABELS, (margins < 0).sum())])
    ax = axes(ax)
    ax.set_title(f"{(margins < 0).sum():,} of {len(margins):,} rows flagged")
    if not len(rows):
        ax.set_axis_off()
        return ax
    blame = detector._scorer.blame(detector._read_rows(X)[0][rows]).total()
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


def overview(model: Any) -> Figure:
    has_cells = ((_column_faces(model) >= 0).sum(axis=1) >= 2).any()
    figure = new_figure(10 if has_cells else 6.4)
    panels = figure.subplots(1, 1 + has_cells, squeeze=False)[0]
    (_importances if hasattr(model, "classes_") else _calibration)(model, panels[0])
    if has_cells:
        member_cells(model, ax=panels[1])
    return figure


def _importances(model: Any, ax: Axes) -> None:
    shares, names = model.feature_importances_, model._input_names()
    shown = np.argsort(-shares, kind="stable")[: _MOST_LABELS // 2][::-1]
    ax.barh(range(len(shown)), shares[shown], tick_label=[label(names[i]) for i in shown])
    ax.set(title="The columns that part the classes", xlabel="share of importance")


def _calibration(model: Any, ax: Axes) -> None:
    ax.hist(model.calibration_, bins=40, log=True)
    if model._rank:
        ax.axvline(model.offset_, color="C3", label="alarms lie to the left")
        ax.legend(frameon=False)
    ax.set(title="Held-out scores of the training rows", xlabel="score", ylabel="rows")


def _column_faces(model: Any) -> np.ndarray:
    """Give members by columns: a face that is just that numeric column, or -1."""
    model._check_fitted()
    known, leads = model._coordinates, model.face_terms_[..., 0]
    alone = ~model.face_weights_[..., 1:].any(axis=2) & np.isin(
        known.kinds[leads], (LINEAR, SQUASHED)
    )
    members, faces = np.nonzero(alone)
    found = np.full((len(leads), model.n_features_in_), -1)
    found[members, known.columns[leads[alone]]] = faces
    return found


def _choose(
    model: Any, faces: np.ndarray, columns: tuple[str, str] | None
) -> tuple[int, list[int]]:
    """Give a member, and two columns that it bounds."""
    names = model._input_names()
    if columns is None:
        merits = 1 + getattr(model, "feature_importances_", -np.linspace(0, 0.5, len(names)))
    elif len(set(columns)) == 2 and set(columns) <= set(names):
        merits = np.array([{columns[0]: 2, columns[1]: 1}.get(name, 0) for name in names])
    else:
        raise InputError(f"columns is {columns!r}. Give the names of two of the model's columns.")
    offered = np.where(faces >= 0, merits, 0)
    best = np.argsort(-offered, axis=1, kind="stable")[:, :2]
    pairs = np.take_along_axis(offered, best, axis=1)
    if len(names) < 2 or not pairs.all(axis=1).any():
        raise InputError("No member bounds two such columns. Choose two numeric columns that vary.")
    member = int(pairs.prod(axis=1).argmax())
    return member, best[member].tolist()


def _extents(model: Any, member: int, face: int, cells: np.ndarray) -> np.ndarray:
    worded = model._wording.face(model.face_terms_[member, face], model.face_weights_[member, face])
    levels = model.cell_bounds_[cells, :, face].tolist()
    return np.array([[worded.at(level)[0] for level in pair] for pair in levels])


def _colours(codes: np.ndarray) -> list[str]:
    return [f"C{code % _COLOURS}" for code in codes]
