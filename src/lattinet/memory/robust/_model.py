"""The estimator."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np

from lattinet._base import Array, Incremental, Jobs, Labels, Provenance, Value, derived
from lattinet._base.parameters import check_parameters
from lattinet._base.state import Saved
from lattinet._base.validation import LARGEST, Rows
from lattinet._kernels.threads import run
from lattinet._text import count
from lattinet.errors import InputError
from lattinet.memory._restorer import Restorer
from lattinet.memory._stacks import refuse_one_image
from lattinet.memory.robust import _ink, _scans, _storage
from lattinet.memory.robust._alignment import Aligner
from lattinet.memory.robust._images import Images, as_images, as_rows, stacked, usual_shape
from lattinet.memory.robust._index import IDENTICAL, REWRITTEN, Index
from lattinet.memory.robust._matches import Matches, Recognition, Stored
from lattinet.memory.robust._novelty import NoveltyTest

_TYPES = "uint8|int16|float32|float64"


def _from_1(saved: Saved) -> Saved:
    """Version 1 answered every probe, searched for no shift, and had no thresholds."""
    return Saved(saved.parameters | {"strangers": "nearest"}, saved.state | {"plain_search": True})


class RobustMemory(Restorer, Incremental):
    """Return the stored pattern behind a probe, without being told what damaged it.

    Each pattern x is scored under several kinds of damage d, each with its own fitted parameters::

        score(x) = max over d of  sum over cells j of  ln(P_d(z_j | x) / P(z_j))  -  penalty(d)

    The best is returned. P(z_j) is the chance of the probe's value if the cell has nothing to
    do with the pattern. The kinds cover erosion and dilation, replaced cells, added noise, changes
    of gain, offset and tone, blur and uneven light. Values may be on any scale, each column on its
    own, and NaN is a missing cell. The model is lattinet's own, and has nothing to tune.

    Patterns are the rows of a table, or images: an array of shape (n, height, width[, channels]),
    or a list of any sizes. Images are also found when shifted by up to 5% of a side, or resized.

    Parameters
    ----------
    strangers : {"keep", "nearest"}
        Whether a probe that is not recognised comes back as it was, or as the nearest pattern.
    n_jobs : int or None
        Threads to use. By default, all cores.

    Attributes
    ----------
    patterns_ : ndarray of shape (n_patterns, n_features)
        The stored rows, in the narrowest type that holds them exactly.
    image_shape_ : list of int
        The shape of a row, after a fit on images. Of mixed sizes, it is the commonest.
    pattern_names_ : ndarray of shape (n_patterns,)
        The `names` given to `fit`, or the images' file names.

    Examples
    --------
    >>> memory = RobustMemory().fit([[1, 5, 9, 2, 7], [8, 3, 4, 6, 1], [2, 9, 1, 8, 4]])
    >>> memory.recall([[8, 3, 0, 6, 1], [2, np.nan, 1, 8, 4], [5, 6, 5, 3, 3]])
    array([[8., 3., 4., 6., 1.],
           [2., 9., 1., 8., 4.],
           [5., 6., 5., 3., 3.]])
    """

    _upgrades: ClassVar = {1: _from_1}
    _state: ClassVar = {
        # The patterns themselves, or 8-bit codes and the value that each stands for.
        "stored": Array(_TYPES, ("patterns", "inputs")),
        "levels": Array("int16|float32|float64", ("levels",), optional=True),
        # Each image of another shape: its index, height, width and channels (or 0), and its values.
        "other_shapes": Array("int64", ("others", 4), optional=True),
        "other_values": Array(_TYPES, ("values",), optional=True),
        "pattern_names_": Labels("patterns", optional=True),
        # Set in a version 1 file, which keeps its answers: no shifts, and no thresholds.
        "plain_search": Value(bool, optional=True),
    }
    _takes_missing = _takes_any_size = _identifies = True
    plain_search = False
    pattern_names_: np.ndarray

    def __init__(
        self, *, strangers: Literal["keep", "nearest"] = "keep", n_jobs: Jobs = None
    ) -> None:
        self.strangers = strangers
        self.n_jobs = n_jobs

    def fit(self, X: Rows, y: Rows = None, names: Sequence[str] | None = None) -> Self:
        """Store the rows or images of `X`. `explain` calls them by their `names`, if given."""
        return self._learn(X, y, reset=True, names=names)

    def partial_fit(self, X: Rows, y: Rows = None, names: Sequence[str] | None = None) -> Self:
        """Store more patterns. If they are refused, the model stays as it was."""
        return self._learn(X, y, reset=not self.__sklearn_is_fitted__(), names=names)

    def recall(self, Z: Rows) -> Images:
        """Give the stored pattern behind each probe, as float64, or else the probe as it was.

        Rows give rows, and images give a stack of images, each in its stored size. If those
        sizes differ, the result is a list.
        """
        recalled = self._match(Z, evidence=False).recalled()
        if isinstance(recalled, np.ndarray):
            return recalled
        return stacked([image.astype(np.float64) for image in recalled])

    def identify(self, Z: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Give the index of the likeliest pattern behind each probe, and the evidence for it.

        The evidence is about a log-likelihood ratio, in nats, of "this is that pattern, damaged"
        against "this was never stored". **Above 0 a probe is recognised**, and only then does
        `recall` replace it by default. An undamaged pattern always gives its own index (the first,
        if it was stored twice) and an evidence of 1000, which is the most.
        """
        answers = self._match(Z).answers
        return answers["pattern"].copy(), answers["evidence"].copy()

    def explain(self, Z: Rows) -> list[Recognition]:
        """Say, for each probe, which pattern it is, how surely, and what damaged it."""
        return self._match(Z).records()

    def _match(self, Z: Rows, *, evidence: bool = True) -> Matches:
        """Search once, for all that `recall`, `identify` and `explain` give.

        Without `evidence`, its thresholds are measured only if new patterns are to be kept.
        """
        check_parameters(self)  # `strangers` may have been set since the fit.
        rows, images = self._read_patterns(Z, reset=False)
        shape, keeps = self._stored.shape, self.strangers == "keep"
        tested = keeps or (evidence and not self.plain_search)
        if shape and min(shape[:2]) >= _scans.SMALLEST_SIDE and not self.plain_search:
            given = rows.reshape(-1, *shape) if images is None else images
            answers = _scans.identify(self._aligner, self._test, given, rows, self.n_jobs)
        else:
            answers = self._index.identify(rows, self.n_jobs)
            if tested:
                self._test.apply(rows, answers)
        if tested:
            self._reject_rewritten(rows, images, answers)
        restored = (answers["evidence"] > 0) | (not keeps)
        return Matches(self._stored, rows, images, answers, self._index, restored)

    def _reject_rewritten(
        self, rows: np.ndarray, images: Images | None, answers: np.ndarray
    ) -> None:
        """Take back the recognition of any page that has writing which its pattern lacks."""
        matched = np.flatnonzero((answers["evidence"] > 0) & (answers["kind"] != IDENTICAL))
        stored = self._stored
        if rows.shape[1] < _ink.FEWEST_PIXELS or not matched.size:
            return
        if not stored.shape:
            if not self._test.pictures:
                return
            stored, images = stored._replace(shape=self._test.grid_shape), None
        probes = rows.reshape(-1, *self._test.grid_shape) if images is None else images

        def check(row: int) -> None:
            answer = answers[row]
            page = stored.image(answer["pattern"])
            if (ink := _ink.new_ink(probes[row], page, answer["down"], answer["across"])) > 1:
                answer["evidence"], answer["kind"] = -math.log(ink), REWRITTEN

        run(check, matched.tolist(), self.n_jobs)

    def _read_patterns(self, X: Rows, *, reset: bool) -> tuple[np.ndarray, Images | None]:
        """Give checked rows, and the images that they were made from, if any."""
        self._check_fitted()
        images, shape = as_images(X), tuple(getattr(self, "image_shape_", ()))
        refuse_one_image(X, shape)
        if images is None:
            return self._read(X, reset=reset, dtype=None).values, None
        if reset:
            shape = usual_shape(images)
            self.image_shape_, self.n_features_in_ = list(shape), math.prod(shape)
        if shape:
            return as_rows(images, shape), images
        for image in images:  # A memory of rows can only flatten them.
            self._match_columns(image.size, None, reset=False)
        return np.array([image.ravel() for image in images]), images

    def _describe(self) -> list[str]:
        stored, distinct = len(self.patterns_), len(self._index.lookup.distinct)
        repeats = f", {distinct:,} of them distinct" if distinct < stored else ""
        lines = [
            f"Stores {count(stored, 'pattern')} of {count(self.n_features_in_, 'value')}{repeats}.",
            "The columns share one scale, as pixels do."
            if self._index.book.pixels
            else "Each column is read on its own scale.",
        ]
        if self._others:
            lines.append(f"Also keeps {count(len(self._others), 'image')} at another size.")
        return lines

    @derived
    def patterns_(self) -> np.ndarray:
        """The stored rows."""
        if len(self._chunks) > 1:
            self._chunks: tuple[np.ndarray, ...] = (np.concatenate(self._chunks),)
        return self._chunks[0]

    @derived
    def _stored(self) -> Stored:
        shape = tuple(getattr(self, "image_shape_", ()))
        names = getattr(self, "pattern_names_", None)
        return Stored(self.patterns_, shape or None, self._others, names)

    @derived
    def _index(self) -> Index:
        return Index(self.patterns_)

    @derived
    def _test(self) -> NoveltyTest:
        return NoveltyTest(self._index, self._stored.shape, self.n_jobs)

    @derived
    def _aligner(self) -> Aligner:
        images = [self._stored.image(row) for row in self._index.lookup.distinct.tolist()]
        return Aligner(images, self.image_shape_, self.n_jobs)

    def _fit(self, X: Rows, y: Rows, *, reset: bool, names: Sequence[str] | None = None) -> None:
        rows, images = self._read_patterns(X, reset=reset)
        chunks, others = ((), {}) if reset else (self._chunks, self._others)
        before = sum(map(len, chunks))
        if images is not None and (shape := tuple(getattr(self, "image_shape_", ()))):
            others = others | {
                index: _storage.narrowed(image.reshape(1, -1)).reshape(image.shape)
                for index, image in enumerate(images, before)
                if image.shape != shape
            }
        if names is not None and len(names) != len(rows):
            raise InputError(f"There are {len(names):,} names for {len(rows):,} patterns.")
        if names is not None or hasattr(self, "pattern_names_"):
            new = [""] * len(rows) if names is None else map(str, names)
            old = getattr(self, "pattern_names_", [""] * before)
            self.pattern_names_ = np.array([*old, *new], object)
        self._chunks = _storage.appended(chunks, _storage.narrowed(rows))
        self._others: dict[int, np.ndarray] = others

    def _fit_from(self, origin: Provenance, X: Rows, y: Rows, **extras: object) -> Self:
        self._learn(X, y, reset=True, names=origin.row_names)
        return self if hasattr(self, "image_shape_") else self._adopt(origin)

    def _export_state(self) -> dict[str, Any]:
        state = super()._export_state()
        state["stored"], state["levels"] = _storage.as_palette(self.patterns_)
        state["other_shapes"], state["other_values"] = _storage.packed(self._others)
        return state

    def _import_state(self, state: dict[str, Any]) -> Self:
        super()._import_state(state)
        stored, levels = self.__dict__.pop("stored"), self.__dict__.pop("levels", None)
        shapes, values = (self.__dict__.pop(f"other_{part}", None) for part in ("shapes", "values"))
        if levels is not None:
            if stored.dtype != np.uint8 or stored.max(initial=0) >= len(levels):
                raise InputError("the stored codes do not match their levels")
            stored = levels[stored]
        self._others = _storage.unpacked(shapes, values, len(stored))
        if not stored.size or any(
            (np.abs(part, dtype=np.float64) > LARGEST).any()
            for part in (*_storage.row_blocks(stored), *self._others.values())
        ):
            raise InputError("the stored patterns are empty, or not finite")
        if len(getattr(self, "image_shape_", ())) not in (0, 2, 3):
            raise InputError("image_shape_ is not an image's shape")
        if not all(isinstance(name, str) for name in getattr(self, "pattern_names_", ())):
            raise InputError("pattern_names_ is not text")
        self._chunks = (_storage.narrowed(stored),)
        return self
