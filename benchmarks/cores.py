"""Wall time of `oldfilm run` on four shots of 2K DPX, pinned to one core and to two."""

from pathlib import Path

from benchmarks import film, table
from benchmarks.interfaces import emptied
from benchmarks.timing import command


def run(folder: Path, seed: int) -> None:
    scan = film.save_dpx(folder / "scan", film.worn(seed, [10] * 4), film.TWO_K)
    walls = []
    for cores in "0", "0,1":
        places = "--archive", emptied(folder / "out") / "a", "--work", folder / "out" / "w"
        walls.append(command("run", scan, *places, through=("taskset", "-c", cores)).wall)
    table.heading("One core", "Two cores", "Gain")
    table.row(*map(table.figure, walls), f"{walls[0] / walls[1]:.2f}x")
