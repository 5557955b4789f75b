"""Core-seconds for each treatment at 640x360, small / large. The flow also checks and archives."""

import time
from pathlib import Path

import torch

from benchmarks import film, table
from benchmarks.cubes import exhaustive_seconds
from benchmarks.interfaces import INTERFACES, compare
from benchmarks.timing import core_gflops
from oldfilm import build_codebook
from oldfilm.rtn.hub import DINOV2, model_folder
from oldfilm.training.fading import fade

_RTN_GFLOP = 1451
"""What the RTN authors' released code computes for a 640x360 frame."""


def rtn_seconds(frames: int, size: tuple[int, int] = film.SD) -> float:
    return frames * _RTN_GFLOP * size[0] * size[1] / (640 * 360) / core_gflops()


def _dinov2_seconds(frames: int) -> float:
    """On every frame, as its library runs it by default. No matching is counted."""
    from transformers import Dinov2Model, logging

    logging.disable_progress_bar()
    model = Dinov2Model.from_pretrained(model_folder(DINOV2)).requires_grad_(False)
    model(frame := torch.rand(1, 3, 364, 644))
    start = time.process_time()
    for _ in range(8):
        model(frame)
    return frames * (time.process_time() - start) / 8


def run(folder: Path, seed: int) -> None:
    table.features(*INTERFACES)
    long = [film.save_video(folder / f"long{n}.mkv", film.worn(seed, [n])) for n in (6, 60)]
    for mode in "repair", "enhance":
        compare(f"{mode}, 6 / 60 frames", rtn_seconds(60), "restore", long, mode=mode)

    [first] = film.clean(seed, [1])
    good = film.save_picture(folder / "good.png", first)
    grey = [
        film.save_video(folder / f"grey{n}.mkv", film.clean(seed, [n]), grey=True) for n in (6, 60)
    ]
    compare("colourise, 6 / 60 frames", _dinov2_seconds(60), "colourise", grey, keys=good)

    pair = good, film.save_picture(folder / "faded.png", fade(first))
    book = build_codebook(folder / "book", [pair])
    faded = [
        film.save_video(folder / f"faded{n}.mkv", map(fade, film.clean(seed, [n]))) for n in (6, 60)
    ]
    for method in "fit", "cluster", "nearest":
        name, baseline = f"unfade {method}, 6 / 60 frames", exhaustive_seconds(film.SD, 3)
        compare(name, 60 * baseline, "unfade", faded, codebook=book, method=method)
