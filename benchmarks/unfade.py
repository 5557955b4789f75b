"""Time `oldfilm unfade` on a simulated 1300x1040x240 cube, and its tiles on one and two workers.

The baseline is the paper's exhaustive search: 877,000 GFLOP, at the rate that one core multiplies
float32 matrices in this same run. It needs 8 GB of temporary disk.
"""

import shutil
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import psutil
from timing import core_gflops, oldfilm

from oldfilm.flows.session import prefect_session
from oldfilm.media.cube import create_cube, write_rows
from oldfilm.training.fading import fade
from oldfilm.training.scenery import town

BANDS = np.linspace(380, 780, 240)
BASELINE_GFLOP = 877_000


def save_cube(header: Path, rgb: np.ndarray) -> Path:
    rng = np.random.default_rng(0)
    dyes = np.exp(-np.square((BANDS - np.array([[650], [545], [445]])) / 55)).astype(np.float32)
    create_cube(header, (*rgb.shape[:2], len(BANDS)), BANDS, "simulated")
    for top in range(0, len(rgb), 40):
        rows = np.exp(2.2 * np.log(0.05 + 0.9 * rgb[top : top + 40]) @ dyes)
        write_rows(header, top, rows + 0.002 * rng.standard_normal(rows.shape, np.float32))
    return header


def workers_here() -> list[psutil.Process]:
    return [child for child in psutil.Process().children() if "spawn_main" in str(child.cmdline())]


def time_tiles(cube: Path, book: Path, folder: Path) -> None:
    from prefect import flow

    from oldfilm.flows import workers as fan_out
    from oldfilm.pipeline.admit import Order, admitted
    from oldfilm.pipeline.hardware import Seat
    from oldfilm.pipeline.ingest import ingest
    from oldfilm.pipeline.tiles import UNFADED_CUBE, open_tile_jobs
    from oldfilm.schemas.recipe import Recipe

    @flow
    def tiles() -> None:
        order = Order(cube, folder / "archive", folder / "work", recipe=Recipe(codebook=book))
        with admitted(order) as reel, fan_out.Workers() as workers:
            ingest(reel)
            seconds: dict[int, list[float]] = {1: [], 2: []}
            for count in (1, 1, 1, 2, 2, 2):  # The first of each starts the workers.
                fan_out.seats = lambda _, count=count: [Seat("cpu", 1, False)] * count
                shutil.rmtree(reel.folder / "receipts" / UNFADED_CUBE, ignore_errors=True)
                shutil.rmtree(reel.store / UNFADED_CUBE, ignore_errors=True)
                jobs, start = open_tile_jobs(reel), time.perf_counter()
                workers.process(jobs)
                seconds[count].append(time.perf_counter() - start)
            one, two = (min(seconds[count][1:]) for count in (1, 2))
            statuses = [Path(f"/proc/{child.pid}/status") for child in workers_here()]
            peak = max(int(s.read_text().split("VmHWM:")[1].split()[0]) for s in statuses) / 1e6
            print(
                f"tiles: one worker {one:.1f} s, two {two:.1f} s, {one / two:.2f}x; {peak:.2f} GB"
            )

    tiles()


def main() -> None:
    gflops, [small] = core_gflops(), town(np.random.default_rng(0), 1, 416, 520)
    print(f"one core: {gflops:.0f} GFLOP/s")
    with tempfile.TemporaryDirectory() as scratch:
        folder, good = Path(scratch), cv2.resize(small, (1300, 1040))
        pair = [save_cube(folder / "good.hdr", good), save_cube(folder / "faded.hdr", fade(good))]
        book, cube = folder / "book", pair[1]
        print(f"codebook build: {oldfilm('codebook', 'build', book, '--pair', *pair)}")
        (folder / "good.img").unlink()
        start = time.perf_counter()
        shutil.copyfile(folder / "faded.img", folder / "copy")
        copy = time.perf_counter() - start
        (folder / "copy").unlink()
        print(f"copying the cube: {copy:.2f} s")
        for method in ("fit", "cluster", "nearest"):
            cost = oldfilm("unfade", cube, folder / "o.hdr", "--codebook", book, "--method", method)
            ratios = f"{BASELINE_GFLOP / gflops / cost.seconds:.0f}x the baseline"
            print(f"{method}: {cost}, {ratios}, {cost.seconds / copy:.1f} copies", flush=True)
            for file in folder.glob("o.*"):
                file.unlink()
        with prefect_session("oldfilm.flows.reel"):
            time_tiles(cube, book, folder)


if __name__ == "__main__":
    main()
