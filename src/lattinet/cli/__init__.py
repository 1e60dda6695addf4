"""The command line: parse, call, print.

`app` declares the commands and loads nothing heavy. Each command's work is in a module of its own,
which is imported only when that command runs.
"""

import gc
import signal
import sys


def main() -> None:
    """Run `lattinet` on the process's arguments, and exit with its status."""
    # Unwinding removes any draft file.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    # Importing scikit-learn and Numba makes half a million objects, and next to no garbage.
    gc.set_threshold(1_000_000)
    try:
        from lattinet.cli.app import app
        from lattinet.cli.console import announce_compiling
        from lattinet.cli.rehearsal import compiling_ahead

        announce_compiling()
        with compiling_ahead(sys.argv[1:]):
            # A pattern is one argument, which the reader expands itself.
            app(prog_name="lattinet", windows_expand_args=False)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # Spares the interpreter a search for garbage as it exits.
