"""Wall seconds, the best of five. The baseline is Python itself, or `ffprobe` on the same frame."""

import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks import film, table
from benchmarks.timing import Cost, command, program


def _best(cost: Callable[..., Cost], *words: object) -> str:
    return table.figure(min(cost(*words).wall for _ in range(5)))


def run(folder: Path, seed: int) -> None:
    table.heading("Command", "Seconds", "Baseline")
    table.row("`--help`", _best(command, "--help"), _best(program, sys.executable, "-c", ""))
    for name, size in ("2K", film.TWO_K), ("4K", film.FOUR_K):
        [frame] = film.save_dpx(folder / name, film.clean(seed, [1]), size).iterdir()
        probed = _best(program, "ffprobe", "-show_frames", frame)
        table.row(f"`inspect`, a {name} DPX", _best(command, "inspect", frame), probed)
