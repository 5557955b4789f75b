"""Core-seconds for a cube of 240 bands, 411x329 / 1300x1040. The flow also checks and archives."""

from pathlib import Path

import cv2

from benchmarks import film, table
from benchmarks.interfaces import INTERFACES, compare, emptied
from benchmarks.timing import call, command, core_gflops, program
from oldfilm.training.fading import fade

_SIZES = (411, 329), (1300, 1040)


def exhaustive_seconds(size: tuple[int, int], bands: int) -> float:
    """The paper's search: each pixel against a codeword for each pixel, on one core."""
    return 2 * (size[0] * size[1]) ** 2 * bands / 1e9 / core_gflops()


def run(folder: Path, seed: int) -> None:
    [frame], out = film.clean(seed, [1]), folder / "out"
    cubes, costs = [], ([], [], [])
    for size in _SIZES:
        good, book = cv2.resize(frame, size), folder / f"book{size[0]}"
        pair = (
            film.save_cube(folder / "good.hdr", good),
            film.save_cube(folder / f"faded{size[0]}.hdr", fade(good)),
        )
        costs[0].append(command("codebook", "build", book, "--pair", *pair))
        costs[1].append(call("build_codebook", emptied(out) / "book", [pair]))
        costs[2].append(call("codebook_flow", emptied(out) / "book", [pair]))
        copy = program("cp", "--reflink=never", folder / "good.img", out).seconds
        for file in folder.glob("good.*"):
            file.unlink()
        cubes.append(pair[1])
    table.features(*INTERFACES)
    table.feature("codebook build", 2 * copy, *costs)
    baseline = exhaustive_seconds(_SIZES[1], len(film.BANDS))
    for method in "fit", "cluster", "nearest":
        compare(f"unfade {method}", baseline, "unfade", cubes, codebook=book, method=method)
