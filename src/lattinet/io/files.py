"""Writing that either finishes or leaves everything as it was."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from lattinet.errors import InputError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a draft file, which takes the place of `path` once it is whole and on disk."""
    path = Path(path)
    if (path.exists() and not path.is_file()) or str(path).startswith(("/dev/std", "/dev/fd/")):
        # A device, a pipe or a redirected stream must not be renamed over.
        with path.open("ab") as file:
            yield file
        return
    target = path.resolve()
    draft = draft_name(target.parent)
    try:
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)


def draft_name(folder: Path) -> Path:
    """A hidden, unused name in `folder`."""
    return folder / f".lattinet-{os.urandom(8).hex()}.part"


def check_output(output: Path | None, inputs: Iterable[str | Path]) -> None:
    """Refuse, before any work, an output that has no folder or would replace an input."""
    if output is None:
        return
    if not output.absolute().parent.is_dir():
        raise InputError(f"There is no folder {output.parent}. Create it, or write elsewhere.")
    if not (output.is_file() or output.is_dir()):
        return
    for source in inputs:
        if source == "-":
            same = os.path.samestat(os.fstat(0), output.stat())
        else:
            same = Path(source).exists() and output.samefile(source)
        if same:
            raise InputError(f"{output} is also an input. Give the output another name.")
