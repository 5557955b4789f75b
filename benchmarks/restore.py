"""Time `oldfilm restore` and `oldfilm run`, start-up included, on simulated film.

The baseline is the RTN authors' released code: 1,451 GFLOP for a 640x360 frame, at the rate that
one core multiplies float32 matrices in this same run.
"""

import argparse
import tempfile
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
from timing import core_gflops, oldfilm

from oldfilm import media
from oldfilm.imaging.picture import Picture
from oldfilm.schemas.scan import ScanInfo
from oldfilm.training.ageing import age
from oldfilm.training.scenery import town

BASELINE_GFLOP_A_PIXEL = 1451 / (640 * 360)


def make_reel(path: Path, width: int, height: int, shots: int, length: int) -> Path:
    rng = np.random.default_rng(1)
    clean = (frame for _ in range(shots) for frame in town(rng, length, 360, 640))
    aged = (cv2.resize(frame, (width, height)) for frame in age(clean, rng, copied=False))
    picture = Picture(width, height, "rgb", 8, "bgr0")
    info = ScanInfo(kind="video", picture=picture, fps=Fraction(24))
    media.write_master(path, (cv2.convertScaleAbs(frame, alpha=255) for frame in aged), info, None)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="also time 2K and 4K")
    cases = [("restore", 640, 360, 1, 300), ("restore", 640, 360, 1, 100)]
    cases += [("restore", 640, 360, 10, 30), ("run", 640, 360, 10, 30)]
    if parser.parse_args().large:
        cases += [("restore", 2048, 1556, 1, 24), ("restore", 4096, 3112, 1, 8)]
    gflops = core_gflops()
    print(f"one core: {gflops:.0f} GFLOP/s")
    for command, width, height, shots, length in cases:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            scan = make_reel(folder / "reel.mkv", width, height, shots, length)
            places = ["--archive", folder / "archive", "--work", folder / "work"]
            cost = oldfilm(command, scan, *(places if command == "run" else [folder / "out.mkv"]))
        baseline = BASELINE_GFLOP_A_PIXEL * width * height * shots * length / gflops
        print(
            f"{command:8}{width}x{height}, {shots} x {length} frames: {cost}, "
            f"{baseline / cost.seconds:.0f}x the baseline",
            flush=True,
        )


if __name__ == "__main__":
    main()
