"""The first fit of a predictor compiles on two cores.

Numba compiles one loop at a time in each process. So while the command works on the model's first
part, a helper process fits the later parts to a toy table, which leaves their loops in the cache.
The command does not depend on the helper: it compiles whatever it does not find.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from subprocess import DEVNULL, Popen

_LATER_PARTS = {"classifier": ("rules", "fuzzy"), "regressor": ("fuzzy",)}
# With these, nothing is fitted, or the user has said how many cores to take.
_WITHOUT_HELPER = {"-h", "--help", "--jobs", "--n-jobs"}


@contextmanager
def compiling_ahead(arguments: Sequence[str]) -> Iterator[None]:
    """Run the helper beside a command, if it is a fit that has not yet succeeded here."""
    options = {argument.partition("=")[0] for argument in arguments}
    kind = arguments[1] if len(arguments) > 2 and arguments[0] == "fit" else ""
    if kind not in _LATER_PARTS or options & _WITHOUT_HELPER or hasattr(sys, "frozen"):
        yield
        return
    from lattinet._kernels.cache import LoopCache
    from lattinet._kernels.threads import thread_count

    with ExitStack() as stack:
        helper = None
        with suppress(RuntimeError, OSError):  # There is no cache to share, or no process.
            # A success is recorded in the cache, so it is forgotten when the sources change.
            successes = LoopCache(_rehearse).files
            if kind not in successes and thread_count(None) > 1:
                # -P keeps the user's own files, in the current folder, from being imported.
                command = [sys.executable, "-P", "-m", __name__, kind]
                helper = Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
                stack.enter_context(helper)
                stack.callback(helper.kill)
        try:
            yield
        except SystemExit as end:
            if helper and not end.code:
                with suppress(OSError):
                    successes.save(kind, None)
            raise


def _rehearse(kind: str) -> None:
    import numpy as np

    from lattinet.tables.predict import LatticeClassifier, LatticeRegressor

    X = np.random.default_rng(0).random((60, 4))
    y = X.sum(axis=1)
    model, y = (LatticeClassifier(), y > 2) if kind == "classifier" else (LatticeRegressor(), y)
    model.set_params(parts=_LATER_PARTS[kind], n_jobs=1).fit(X, y)


if __name__ == "__main__":
    import gc

    gc.disable()  # It would take a tenth of this short life.
    _rehearse(sys.argv[1])
