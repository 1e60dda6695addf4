"""What the autoassociative and heteroassociative memories share."""

import warnings
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from lattinet._base import Array, Incremental, Table, Value, derived
from lattinet._base.parameters import check_parameters
from lattinet._base.state import Field
from lattinet._base.validation import Rows, check_same_length
from lattinet._kernels import gpu
from lattinet._kernels.budget import ensure_room
from lattinet._kernels.threads import run
from lattinet._text import count, number
from lattinet.errors import CellError, InputError
from lattinet.memory.morphological._algebras import algebra_of
from lattinet.memory.morphological._coding import Coding, Role
from lattinet.memory.morphological._diagnosis import RecallDiagnosis, coded_limits, faults
from lattinet.memory.morphological._recall import Recaller
from lattinet.memory.morphological._scale import Scale, sample
from lattinet.memory.morphological._store import Store

_NUMBERS = "float64|complex128"


class MorphologicalMemory(Incremental):
    _streams = True
    _state: ClassVar[dict[str, Field]] = {
        "minima_": Array(_NUMBERS, ("inputs", "targets"), optional=True),
        "kept_inputs_": Array(_NUMBERS, ("rows", "inputs"), optional=True),
        "kept_outputs_": Array(_NUMBERS, ("rows", "targets"), optional=True),
        "n_samples_seen_": Value(int),
        "whole_": Value(bool),
    }
    _fixed_by_fit = ("algebra", "side", "offset")
    _takes_missing = True
    _recalls = True
    _must_choose: ClassVar[dict[str, str]] = {
        "side": "W repairs values that were lowered, and M values that were raised. The wrong side "
        "spreads one bad cell over the whole row: for damage of an unknown kind use lattinet fit "
        "robust, and to find bad rows, lattinet fit detector."
    }
    _auto: ClassVar[bool]

    # With a `Scale`: some of the stored values, on which it is checked and compared.
    _sample = np.empty(0)

    algebra: str | Scale
    side: str
    offset: float
    n_jobs: int | None
    device: str

    @property
    def weights_(self) -> np.ndarray:
        """The matrix W or M, outputs by inputs, in the paper's own scale.

        Where two columns were never seen together, the weight is one that binds nothing.
        """
        coded = self._coded_weights().T
        weights = np.ascontiguousarray(self._coding.to_weights(coded))
        if self._coding.logarithmic and (np.isinf(weights) & np.isfinite(coded)).any():
            message = "Some weights overflow float64 and show as inf. Recall is not affected."
            warnings.warn(message, stacklevel=2)
        return weights

    def recall(self, Z: ArrayLike) -> np.ndarray:
        """Recall a row for each probe.

        Side W gives ``max over j of apply(W[i, j], z[j])``, and side M the minimum with M.
        """
        probes, coding = self._read_checked(Z, "probe"), self._coding
        recaller = self._cuda_recaller if self._card() else self._recaller
        values = probes.values
        short = recaller.takes_short and coding.fits_short(probes)
        dtype = np.dtype(np.int16 if short else coding.algebra.dtype)
        out: np.ndarray = np.empty((len(values), recaller.store.shape[1]), coding.algebra.dtype)

        def code(rows: slice) -> np.ndarray:
            return coding.inputs(values[rows], short)

        def recall_batch(rows: slice) -> None:
            coded = code(rows)
            self._settle(out[rows], values[rows], coded, apply(coded))
            if not coding.linear and np.count_nonzero(np.isinf(out[rows])):
                row, column = np.argwhere(np.isinf(out[rows]))[0].tolist()
                fault = "overflows float64" if coding.logarithmic else "is past the scale's range"
                problem = (
                    f"the recall of {self._outputs()[column]!r} {fault}. Check the row "
                    "for an outlier, or fit with a larger offset."
                )
                raise CellError(rows.start + row, None, problem)

        apply = recaller.bind(dtype, code, len(values), self.n_jobs)
        batches = recaller.batches(len(values), dtype.itemsize, self.n_jobs)
        run(recall_batch, batches, self.n_jobs if recaller.is_held(dtype.itemsize) else 1)
        return out

    def noise_limit(self, Y: ArrayLike) -> np.ndarray:
        """For each target, the highest (side W) or lowest (side M) value that each input may take.

        A probe past a limit cannot recall its target (Theorem 5 of the LEMAM paper). The sum,
        product and power algebras reverse the direction. An input that nothing limits gets the end
        of its domain, which may be infinite.

        Returns
        -------
        ndarray of shape (n_targets, n_inputs), in the inputs' units
        """
        self._require_real("noise_limit")
        targets = self._coding.outputs(self._read_wanted(Y).values)
        return self._coding.to_inputs(coded_limits(self._recaller, targets, self.n_jobs))

    def diagnose(self, Z: ArrayLike, Y: ArrayLike) -> list[RecallDiagnosis]:
        """Say whether each probe recalls its target and, if not, why not.

        By Theorems 2 and 5 of the LEMAM paper, it does exactly when no input passes its
        `noise_limit` and every output is held at its target by some input.
        """
        self._require_real("diagnose")
        probes, targets = self._read_checked(Z, "probe"), self._read_wanted(Y)
        past, unsupported = self._faults(probes, targets)
        limits = self.noise_limit(targets.values)
        inputs, outputs = np.array(self._input_names(), object), np.array(self._outputs(), object)
        return [
            RecallDiagnosis(
                row=row,
                recalled=False,
                past_limit=tuple(inputs[past[row]]),
                values=tuple(probes.values[row, past[row]].tolist()),
                limits=tuple(limits[row, past[row]].tolist()),
                unsupported=tuple(outputs[unsupported[row]]),
            )
            if misses
            else RecallDiagnosis(row=row, recalled=True)
            for row, misses in enumerate(np.count_nonzero(np.hstack([past, unsupported]), axis=1))
        ]

    @property
    def _takes_complex(self) -> bool:
        return str(self.algebra).lower() in ("complex", "cmam")

    def _describe(self) -> list[str]:
        algebra, (inputs, outputs) = self._coding.algebra, self._store.shape
        rises = self._coding.input_sign == -1
        lines = [
            f"{algebra.literature}, side {self.side.upper()}: each weight is the "
            f"{'least' if self._coding.sign == 1 else 'greatest'} {algebra.pair} over "
            f"{count(self.n_samples_seen_, 'stored row')}.",
            f"{count(inputs, 'input')}, {count(outputs, 'output')}. "
            f"It tolerates {'raised' if rises else 'lowered'} values.",
        ]
        if self._coding.offset:
            lines.append(f"Every value is offset by {number(self.offset)}.")
        if self.minima_ is None:
            lines.append("It keeps its rows, because they take less room than its weights.")
        return lines

    # What differs between the two memories

    def _settle(
        self, out: np.ndarray, probes: np.ndarray, coded: np.ndarray, raised: np.ndarray
    ) -> None:
        """Fill `out` with the answer, given the probes, their coded form and its product."""
        raise NotImplementedError

    def _outputs(self) -> list[str]:
        raise NotImplementedError

    def _read_wanted(self, Y: ArrayLike) -> Table:
        """Check the targets of a question about recall."""
        raise NotImplementedError

    # Shared steps

    @derived
    def _coding(self) -> Coding:
        return Coding(algebra_of(self.algebra, self._sample), self.side, self.offset)

    @derived
    def _recaller(self) -> Recaller:
        return Recaller(self._store, auto=self._auto, linear=self._coding.linear)

    @derived
    def _cuda_recaller(self) -> Recaller:
        from lattinet.memory.morphological._cuda import CudaRecaller

        card, linear = gpu.current_card(), self._coding.linear
        return CudaRecaller(self._store, card, auto=self._auto, linear=linear)

    def _card(self) -> str | None:
        """The GPU to work on, or None for the CPU."""
        if self.device == "cpu":
            return None
        check_parameters(self)  # The device may be changed after a fit.
        self._require_real("device='cuda'")
        return gpu.current_card()

    @property
    def _store(self) -> Store:
        self._check_fitted()
        return Store(
            minima=self.minima_,
            inputs=self.kept_inputs_,
            outputs=self.kept_outputs_,
            n_rows=self.n_samples_seen_,
            whole=self.whole_,
        )

    def _hold(self, store: Store) -> None:
        self.minima_ = store.minima
        self.kept_inputs_, self.kept_outputs_ = store.inputs, store.outputs
        self.n_samples_seen_, self.whole_ = store.n_rows, store.whole

    def _absorb(self, X: Table, Y: Table | None, *, reset: bool) -> None:
        coding, tables = self._coding, [X] if Y is None else [X, Y]
        short = all(map(coding.fits_short, tables))
        on_card = None
        if card := self._card():
            from lattinet.memory.morphological._cuda import least_differences

            on_card = partial(least_differences, card=card)
        store = Store.of(
            coding,
            X.values,
            None if Y is None else Y.values,
            whole=short or all(map(coding.is_whole, tables)),
            short=short,
            n_jobs=self.n_jobs,
            on_card=on_card,
        )
        self._hold(store if reset else self._store | store)
        if isinstance(self.algebra, Scale) and not self._sample.size:
            self._sample = sample(X, coding.offset)

    def _read_checked(self, X: Rows, role: Role, *, reset: bool = False) -> Table:
        if reset:
            self._sample = np.empty(0)
        coding = self._coding
        table = self._read(X, reset=reset, dtype=np.complex128 if coding.complex else None)
        coding.check(table, role)
        return table

    def _faults(self, probes: Table, targets: Table) -> tuple[np.ndarray, np.ndarray]:
        check_same_length(len(probes.values), len(targets.values))
        return faults(self._recaller, self._coding, probes, targets, self.n_jobs)

    def _coded_weights(self) -> np.ndarray:
        inputs, outputs = self._store.shape
        itemsize = np.dtype(self._coding.algebra.dtype).itemsize
        ensure_room("The weight matrix", outputs, inputs, "Recall works without it.", itemsize)
        return self._recaller.weights(slice(None))

    def _require_real(self, verb: str) -> None:
        if self._coding.complex:
            raise InputError(f"{verb} is defined for the real algebras only, not for complex.")

    def _export_state(self) -> dict[str, Any]:
        if isinstance(self.algebra, Scale):
            raise InputError(
                "A memory on a Scale cannot be saved: a model file holds no code, so that opening "
                "one is always safe. Use pickle or joblib, or fit on encode(X) and save that."
            )
        return super()._export_state()

    def _import_state(self, state: dict[str, object]) -> Self:
        self.device = "cpu"  # A file must open on any machine, and its answers are the same.
        return super()._import_state(state)

    def _check_state(self) -> None:
        for name in ("minima_", "kept_inputs_", "kept_outputs_"):
            self.__dict__.setdefault(name, None)
        store = self._store
        arrays = [x for x in (store.minima, store.inputs, store.outputs) if x is not None]
        if store.minima is not None:
            valid = len(arrays) == 1 and not np.isnan(store.minima).any()
        else:
            valid = store.inputs is not None and (store.outputs is None) == self._auto
        if not (
            valid
            and store.n_rows > 0
            and all(x.size and x.dtype == self._coding.algebra.dtype for x in arrays)
            and not (self._auto and store.shape[0] != store.shape[1])
            and not (store.whole and (self._coding.complex or not self._coding.linear))
        ):
            raise InputError("the weights do not suit the memory's algebra and columns")
