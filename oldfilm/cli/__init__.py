"""The `oldfilm` command: argument parsing and printing, over the package's public functions."""

import logging
import signal
import sys
from collections.abc import Sequence

from oldfilm.cli.parser import make_parser
from oldfilm.errors import ReelWaiting, is_expected, sentence
from oldfilm.tuning import tune_process


class _Terminal(logging.Handler):
    """Prints above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(record.getMessage(), sys.stderr)


_TERMINAL = _Terminal()


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 on success and 1 on failure or a held reel. Wrong usage exits with 2."""
    arguments = make_parser().parse_args(argv)
    if argv is None:
        tune_process()
    log = logging.getLogger("oldfilm")
    log.addHandler(_TERMINAL)
    log.setLevel(logging.INFO)
    log.propagate = False
    # A scheduler's polite kill should clean up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        arguments.act(arguments)
    except ReelWaiting as waiting:
        print(waiting)
    except Exception as error:
        if not is_expected(error):
            raise
        print(f"oldfilm: {sentence(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("oldfilm: stopped before the end.", file=sys.stderr)
        return 130
    return 0
