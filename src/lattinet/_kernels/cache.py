"""Compiled loops on disk, each under a key of all that went into it.

Numba's own key covers only the file that defines a loop. It would go on running old code after an
upgrade changed a callee, an intrinsic or a constant in another file.
"""

import hashlib
import pickle
import re
import time
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite
import numba
from numba.core.base import BaseContext
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_PACKAGE = Path(__file__).parents[1]
# The package imports itself in this one form, which a test checks.
_IMPORT = re.compile(rb"^ *from lattinet([\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_CLAIM_SECONDS = 3  # Longer than a loop takes to compile. An older claim's process may have died.


class LoopCache(FunctionCache):
    """Numba's cache, with our key and files. Any fault in it only costs a compilation."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        folder, source = Path(self.cache_path), Path(function.__code__.co_filename)
        self.files = self._cache_file = _Files(folder, self._impl.filename_base, source)

    def load_overload(self, signature: object, context: BaseContext) -> object:
        """Numba would first import all of its compiler. A loaded loop needs only the runtime."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
        return None

    def _guard_against_spurious_io_errors(self) -> suppress:
        return suppress(Exception)


class _Files:
    """One file for each signature and processor, with no index that could disagree with it."""

    def __init__(self, folder: Path, name: str, source: Path) -> None:
        self.folder, self.name = folder, name
        # Taken at import, since an upgrade may replace the sources before the first call.
        self.stamp = _stamp(source)
        self.claims: set[Path] = set()

    def __contains__(self, key: object) -> bool:
        return self._path(key).exists()

    def load(self, key: object) -> object:
        if key not in self:
            self._wait_or_claim(key)
        # zlib's checksum turns a damaged file into an error, where LLVM might crash on it.
        return pickle.loads(zlib.decompress(self._path(key).read_bytes()))

    def save(self, key: object, data: object) -> None:
        for old in self.folder.glob(f"{self.name}.*"):
            if self.stamp not in old.name:
                old.unlink(missing_ok=True)
        draft = self._path(key).with_suffix(f".{uuid.uuid4().hex[:8]}")
        try:
            draft.write_bytes(zlib.compress(dumps(data), 1))
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)
            draft.with_suffix(".claim").unlink(missing_ok=True)

    def _wait_or_claim(self, key: object) -> None:
        """Wait while another process compiles this, which ends sooner than starting afresh.

        Otherwise leave a file which tells the others that this process is about to.
        """
        claim = self._path(key).with_suffix(".claim")
        with suppress(FileNotFoundError):
            while claim not in self.claims and _age(claim) < _CLAIM_SECONDS:
                time.sleep(0.01)
        if key not in self:
            self.claims.add(claim)
            claim.touch()

    def _path(self, key: object) -> Path:
        """Numba's key holds the signature, the processor and its features, and any closure."""
        return self.folder / f"{self.name}.{self.stamp}.{_digest(repr(key).encode())}.nbc"


@cache
def _stamp(source: Path) -> str:
    """Hash the compiler's version, and every module of ours that `source` reaches by imports."""
    reached, waiting = {source}, [source]
    while waiting:
        new = _read(waiting.pop())[1] - reached
        reached |= new
        waiting += new
    digests = sorted(_read(path)[0] for path in reached)
    return _digest(" ".join([numba.__version__, llvmlite.__version__, *digests]).encode())


@cache
def _read(source: Path) -> tuple[str, frozenset[Path]]:
    """Give a module's hash, and the modules of ours that it imports."""
    text, imported = source.read_bytes(), set()
    for module, names in _IMPORT.findall(text):
        base = _PACKAGE.joinpath(*module.decode().split("."))
        if base.is_dir():  # The names may be modules themselves.
            stems = ["__init__", *re.findall(r"\w+", names.decode())]
            imported |= {path for stem in stems if (path := base / f"{stem}.py").exists()}
        else:
            imported.add(base.with_suffix(".py"))
    return _digest(text), frozenset(imported)


def _age(path: Path) -> float:
    return abs(time.time() - path.stat().st_mtime)  # A file server's clock may be ahead.


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
