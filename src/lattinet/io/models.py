"""Model files: a ZIP of `.npy` arrays and a JSON header, with no pickle."""

import json
import math
import os
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, overload

import numpy as np

from lattinet._base import Array, Labels, Model, Value
from lattinet._base.state import Saved
from lattinet._catalog import MODELS, model_class
from lattinet._kernels.budget import allowance
from lattinet._text import printable, size
from lattinet.errors import InputError
from lattinet.io import limits
from lattinet.io.files import replacing
from lattinet.io.npy import read_array

Loaded = TypeVar("Loaded", bound=Model)
Json: TypeAlias = Any  # Whatever a file holds, until `_import_state` has checked it.

VERSION = 3
_FORMAT = "lattinet"
_HEADER = "header.json"
# The arrays inside records share one member for each type, since there may be tens of thousands.
_POOL = "records."


class _Refusal(InputError):
    """A fault that is not damage, and so has a remedy of its own."""


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to exactly `path`. If that fails, an older file there stays whole.

    Examples
    --------
    >>> import tempfile, lattinet
    >>> memory = lattinet.AutoassociativeMemory().fit([[1, 5], [2, 4]])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     lattinet.save(memory, f"{folder}/memory.npz")
    ...     lattinet.load(f"{folder}/memory.npz").recall([[0, 5]])
    array([[1., 5.]])
    """
    name = type(model).__name__
    if name not in MODELS or type(model) is not model_class(name):
        raise InputError(
            f"A model file holds one of lattinet's own models, and this is a {name}. "
            "Call save(model, path), and use joblib for pipelines and subclasses."
        )
    state = {key: value for key, value in model._export_state().items() if value is not None}
    parameters = model.get_params(deep=False)
    # Better to refuse now than to write a file that will not load.
    type(model)(**parameters)._import_state(state)

    def stored_as(kind: type) -> dict[str, Json]:
        fields = model._fields()
        return {key: value for key, value in state.items() if isinstance(fields[key], kind)}

    records = {key: state.pop(key) for key in model._records(state)}
    pools: dict[str, list[np.ndarray]] = defaultdict(list)

    def pooled(value: np.ndarray | np.generic) -> Json:
        if isinstance(value, np.generic):
            return value.item()
        pools[dtype := value.dtype.name].append(value.ravel())
        return {"class": "array", "dtype": dtype, "shape": value.shape}

    header = {
        "format": _FORMAT,
        "version": VERSION,
        "class": name,
        "parameters": {key: _encode(value) for key, value in parameters.items()},
        "values": stored_as(Value),
        "labels": {key: _encode_array(value) for key, value in stored_as(Labels).items()},
        "arrays": list(stored_as(Array)),
        "records": records,
    }
    text = json.dumps(header, default=pooled)
    arrays = stored_as(Array) | {_POOL + key: np.concatenate(pools[key]) for key in pools}
    if len(text) > limits.MODEL_HEADER_BYTES:
        raise InputError(
            f"The model's names, labels and parameters take {size(len(text))}; the limit is "
            f"{size(limits.MODEL_HEADER_BYTES)}. Leave out the columns of free text."
        )
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal models give equal files.
        archive.writestr(zipfile.ZipInfo(_HEADER), text)
        for key, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


@overload
def load(path: str | os.PathLike[str]) -> Model: ...
@overload
def load(path: str | os.PathLike[str], kind: type[Loaded]) -> Loaded: ...
def load(path: str | os.PathLike[str], kind: type[Model] = Model) -> Model:
    """Read a model that `save` or `lattinet fit` wrote. Loading never runs code from the file.

    With `kind`, such as `LatticeClassifier`, any other model is refused, and type checkers know
    the result.

    Raises
    ------
    InputError
        If the file is foreign, cut short, inconsistent, too large, or from a newer release.
    """
    with Path(path).open("rb") as file:
        try:
            if file.read(2) != b"PK":
                raise _Refusal(_FOREIGN)
            with zipfile.ZipFile(file) as archive:
                model = _read(archive, os.fstat(file.fileno()).st_size)
            if not isinstance(model, kind):
                raise _Refusal(f"holds a {type(model).__name__}, not a {kind.__name__}.")
            return model
        except _Refusal as error:
            raise InputError(f"{printable(path)} {error}") from None
        except (MemoryError, ImportError):
            raise
        except Exception as error:  # ZIP, JSON and NumPy each fail in ways of their own.
            cause = "it is cut short" if "not a zip" in str(error) else str(error).rstrip(".")
            raise InputError(
                f"{printable(path)} is damaged ({printable(cause)[:200]}). "
                "Restore it from a copy, or fit the model again."
            ) from error


_FOREIGN = "is not a lattinet model file. Give a file written by `lattinet fit` or lattinet.save."


def _read(archive: zipfile.ZipFile, n_bytes: int) -> Model:
    header = _read_header(archive)
    unpacked = sum(member.file_size for member in archive.infolist())
    limit = min(n_bytes + limits.MODEL_GROWTH_BYTES, allowance())
    if unpacked > limit:
        raise _Refusal(
            f"unpacks to {size(unpacked)}; the limit is {size(limit)}. A model may take a third "
            "of the machine's memory, and its file should stay uncompressed, as it was saved."
        )
    state = dict(header["values"])
    state |= {key: _decode_array(value) for key, value in header["labels"].items()}
    state |= {key: _read_member(archive, key) for key in dict.fromkeys(header["arrays"])}
    state |= _read_records(archive, header.get("records", {}))
    parameters = {key: _decode(value) for key, value in header["parameters"].items()}
    kind = model_class(header["class"])
    parameters, state = upgrade(kind, header["version"], Saved(parameters, state))
    model = kind(**parameters)
    if unknown := state.keys() - model._fields().keys():
        raise InputError(f"a {header['class']} has no {min(unknown)}")
    _check_columns(state)
    return model._import_state(state)


def _read_member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as member:
        return read_array(member, archive.getinfo(f"{name}.npy").file_size)


def _read_records(archive: zipfile.ZipFile, records: Json) -> Json:
    """Put the arrays back. Each takes the next entries of its type's member."""
    unread: dict[str, np.ndarray] = {}

    def fill(item: Json) -> Json:
        match item:
            case {"class": "array", "dtype": dtype, "shape": shape}:
                if dtype not in unread:
                    unread[dtype] = _read_member(archive, _POOL + dtype)
                if not all(type(side) is int and side >= 0 for side in shape):
                    raise InputError("an array's shape is impossible")
                length = math.prod(shape)
                array, unread[dtype] = unread[dtype][:length], unread[dtype][length:]
                return array.reshape(shape)
            case dict():
                return {key: fill(value) for key, value in item.items()}
            case list():
                return [fill(value) for value in item]
        return item

    return fill(records)


def upgrade(kind: type[Model], version: int, saved: Saved) -> Saved:
    """Bring a model that an earlier release saved up to today's format, a version at a time."""
    for step in range(version, VERSION):
        owned = (vars(base).get("_upgrades", {}).get(step) for base in kind.__mro__)
        for rewrite in dict.fromkeys(filter(None, owned)):
            saved = rewrite(saved)
    return saved


def _read_header(archive: zipfile.ZipFile) -> dict[str, Json]:
    if _HEADER not in archive.namelist():
        raise _Refusal(_FOREIGN)
    if any(member.compress_type > zipfile.ZIP_DEFLATED for member in archive.infolist()):
        raise InputError("it is packed by a method that cannot be read in bounded memory")
    if archive.getinfo(_HEADER).file_size > limits.MODEL_HEADER_BYTES:
        raise _Refusal(f"has a header past the limit of {size(limits.MODEL_HEADER_BYTES)}.")
    with archive.open(_HEADER) as member:
        header = json.loads(member.read(limits.MODEL_HEADER_BYTES))
    if not isinstance(header, dict) or header.get("format") != _FORMAT:
        raise _Refusal(_FOREIGN)
    if header["version"] > VERSION:
        raise _Refusal(
            f"comes from a newer lattinet: its format is version {header['version']}, and this "
            f"release reads up to version {VERSION}. Upgrade lattinet."
        )
    if header["version"] not in range(1, VERSION + 1):
        raise InputError("there is no such format version")
    if header["class"] not in MODELS:
        raise _Refusal(
            f"holds a {header['class']!r:.60}, which this release does not have. Upgrade lattinet."
        )
    return header


def _check_columns(state: dict[str, Json]) -> None:
    width, shape = state["n_features_in_"], state.get("image_shape_")
    if width < 1:
        raise InputError("the model has no inputs")
    for key in ("feature_names_in_", "target_names_in_"):
        if not all(isinstance(name, str) for name in state.get(key, ())):
            raise InputError(f"{key} is not text")
    if not all(isinstance(unit, str) for unit in state.get("units_in_", {}).values()):
        raise InputError("units_in_ is not text")
    if shape is not None and not (
        all(type(side) is int and side > 0 for side in shape) and np.prod(shape) == width
    ):
        raise InputError("image_shape_ does not match the number of inputs")


def _encode(value: object) -> Json:
    """Put a parameter into JSON. What JSON lacks becomes an object whose one key names it."""
    match value:
        case np.generic():
            return _encode(value.item())
        case list():
            return [_encode(item) for item in value]
        case tuple():
            return {"tuple": [_encode(item) for item in value]}
        case dict():
            return {"dict": [_encode(list(pair)) for pair in value.items()]}
        case complex():
            return {"complex": [value.real, value.imag]}
        case np.ndarray():
            return {"array": _encode_array(value)}
        case np.random.RandomState():
            state: Json = value.get_state(legacy=False)
            if state["bit_generator"] == "MT19937":
                return {"random_state": _encode(list(value.get_state(legacy=True))[1:])}
        case None | int() | float() | str():
            return value
    raise InputError(f"{value!r:.60} cannot go into a model file. Use plain numbers or text.")


def _decode(value: Json) -> Json:
    match value:
        case list():
            return [_decode(item) for item in value]
        case {"tuple": items}:
            return tuple(map(_decode, items))
        case {"dict": pairs}:
            return dict(_decode(pairs))
        case {"complex": [real, imaginary]}:
            return complex(real, imaginary)
        case {"array": array}:
            return _decode_array(array)
        case {"random_state": [key, int(position), int(has_gauss), float(gauss)]} if (
            0 <= position <= 624
        ):
            generator = np.random.RandomState()
            generator.set_state(("MT19937", _decode(key), position, has_gauss, gauss))
            return generator
    return value


def _encode_array(array: np.ndarray) -> dict[str, Json]:
    dtype = "str" if array.dtype.kind in "UT" else array.dtype.name
    if array.dtype.kind not in "biufcUTO":
        raise InputError(f"Labels of type {dtype} cannot go into a model file. Make them text.")
    return {"dtype": dtype, "shape": array.shape, "items": _encode(array.ravel().tolist())}


def _decode_array(stored: dict[str, Json]) -> np.ndarray:
    items, dtype = _decode(stored["items"]), np.dtype(stored["dtype"])
    if not all(isinstance(item, int | float | complex | str) for item in items):
        raise InputError("a label is neither text nor a number")
    if dtype.kind not in "biufcO":
        # Text has a fixed width, so one long label widens them all.
        longest = max(map(len, items), default=0)
        if stored["dtype"] != "str" or 4 * longest * len(items) > limits.MODEL_GROWTH_BYTES:
            raise InputError("the labels have an unknown type, or are too long")
    with np.errstate(all="raise"):
        return np.array(items, dtype).reshape(stored["shape"])
