"""Core-seconds to stabilise 2K DPX to DPX, small / large, beside both passes of FFmpeg's vid.stab.

vid.stab works on 8 bits, and oldfilm on all 10.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks import film, table
from benchmarks.interfaces import INTERFACES, emptied
from benchmarks.timing import call, command, ffmpeg
from oldfilm.imaging.resampling import rigid


def woven(seed: int, length: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(seed)
    for frame in film.worn(seed, [length]):
        slip = rigid(*rng.normal(0, (0.6, 0.9, 0.001)), film.SD)
        yield cv2.warpAffine(frame, slip, film.SD, borderMode=cv2.BORDER_REFLECT)


def run(folder: Path, seed: int) -> None:
    scans = [film.save_dpx(folder / f"{n}", woven(seed, n), film.TWO_K) for n in (4, 40)]
    out, moves, given = folder / "out", folder / "moves.trf", ("-i", scans[1] / "%06d.dpx")
    transform = f"format=yuv444p,vidstabtransform=input={moves}:smoothing=6:interpol=bicubic"
    passes = [
        ffmpeg(*given, "-vf", f"format=yuv444p,vidstabdetect=result={moves}", "-f", "null", "-"),
        ffmpeg(*given, "-vf", transform, "-pix_fmt", "gbrp10le", emptied(out) / "%06d.dpx"),
    ]
    costs = (
        [command("stabilise", scan, emptied(out)) for scan in scans],
        [call("stabilise", scan, emptied(out)) for scan in scans],
        [call("flow", scan, emptied(out), mode="off", stabilise=True) for scan in scans],
    )
    table.features(*INTERFACES)
    table.feature("stabilise, 4 / 40 frames", sum(cost.seconds for cost in passes), *costs)
