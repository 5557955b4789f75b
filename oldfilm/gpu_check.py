"""Check each stage that uses a GPU against the CPU, then time and profile it, on simulated film.

It needs no store or server, and so runs on a host that has only the array libraries.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch.profiler import ProfilerActivity, profile

from oldfilm.errors import OldfilmError
from oldfilm.imaging.colour import luma
from oldfilm.imaging.picture import Picture
from oldfilm.imaging.shot_frames import ShotFrames
from oldfilm.rtn.hub import DINOV2, model_folder
from oldfilm.stages import Colourise, Restore, Stage
from oldfilm.stages.settings import Model
from oldfilm.training.ageing import age
from oldfilm.training.scenery import town
from oldfilm.tuning import tune_process

SIZES = (640, 360), (2048, 1556)
_PAN = 26
_COMPARED = 5
"""Frames. The CPU is slow at 2K."""
_LEAST_PSNR = 45
"""Half precision can tip a faint speck either way, so the pixels are close and not equal."""


class Result(NamedTuple):
    psnr: float
    """Of the device's result, against the CPU's."""
    frames_a_second: float
    profile: str


def _pan(size: tuple[int, int], length: int) -> list[np.ndarray]:
    """Clean film that pans to and fro, at no more than standard size."""
    frames = town(np.random.default_rng(0), _PAN, *min(size, SIZES[0])[::-1])
    frames += frames[-2:0:-1]
    return [frames[number % len(frames)] for number in range(length)]


def _scanned(frames: list[np.ndarray], size: tuple[int, int]) -> ShotFrames:
    codes = [(cv2.resize(frame, size).clip(0, 1) * 1023).astype("u2") for frame in frames]
    return ShotFrames(codes.__getitem__, range(len(codes)), Picture(*size, "rgb", 10, "gbrp10le"))


def check(stage: Stage, film: list[np.ndarray], size: tuple[int, int], device: str) -> Result:
    few, whole = _scanned(film[:_COMPARED], size), _scanned(film, size)
    pairs = zip(list(stage(few, "cpu")), stage(few, device), strict=True)
    error = np.mean([np.square(ours.rgb - theirs.rgb).mean() for ours, theirs in pairs])
    start = time.perf_counter()
    rate = sum(1 for _ in stage(whole, device)) / (time.perf_counter() - start)
    on_gpu = torch.device(device).type == "cuda"
    with profile(activities=[ProfilerActivity.CPU, *[ProfilerActivity.CUDA] * on_gpu]) as profiled:
        list(stage(few, device))
    order = "self_device_time_total" if on_gpu else "self_cpu_time_total"
    table = profiled.key_averages().table(order, row_limit=8)
    return Result(float(-10 * np.log10(error + 1e-12)), rate, table)


def _cases(
    size: tuple[int, int], length: int, matcher: Model | None, folder: Path
) -> Iterator[tuple[str, Stage, list[np.ndarray]]]:
    clean = _pan(size, length)
    worn = list(age(clean, np.random.default_rng(0), copied=False))
    yield "repair", Restore(mode="repair"), worn
    yield "enhance", Restore(mode="enhance"), worn
    if matcher:
        cv2.imwrite(
            str(key := folder / "key.png"), cv2.convertScaleAbs(clean[0][..., ::-1], alpha=255)
        )
        grey = [cv2.cvtColor(luma(frame), cv2.COLOR_GRAY2RGB) for frame in clean]
        yield "colourise", Colourise(key_frames=(key,), matcher=matcher), grey


def main(words: list[str] | None = None, sizes: tuple[tuple[int, int], ...] = SIZES) -> int:
    parser = argparse.ArgumentParser("python -m oldfilm.gpu_check", description=__doc__)
    parser.add_argument("--device", default="cuda", help="as torch names it (default: cuda)")
    parser.add_argument("--frames", type=int, default=48, help="to time (default: 48)")
    parser.add_argument("--matcher", type=Model, default=DINOV2, help="DINOv2's name or folder")
    given = parser.parse_args(words)
    if given.frames < 1 or (given.device != "cpu" and not torch.cuda.is_available()):
        parser.error("give at least one frame, and a device that torch can use here")
    try:
        model_folder(matcher := given.matcher)
    except OldfilmError as error:
        print(f"colourise is not checked. {error}")
        matcher = None
    agree = True
    with tempfile.TemporaryDirectory() as folder:
        for size in sizes:
            for name, stage, film in _cases(size, given.frames, matcher, Path(folder)):
                result = check(stage, film, size, given.device)
                agree &= (close := result.psnr >= _LEAST_PSNR)
                print(
                    f"{name} at {size[0]}x{size[1]} {'agrees' if close else 'DISAGREES'} with the "
                    f"CPU ({result.psnr:.0f} dB), at {result.frames_a_second:.1f} frames a second"
                )
                print(result.profile, flush=True)
    return 0 if agree else 1


if __name__ == "__main__":
    tune_process()
    sys.exit(main())
