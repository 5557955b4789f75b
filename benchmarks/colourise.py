"""Time `oldfilm colourise`, start-up included, on simulated film.

The baseline is DINOv2 on every frame, as its library runs it by default, on all cores. Neither its
start-up nor any matching of its features is counted.
"""

import tempfile
import time
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import torch
from timing import oldfilm
from transformers import Dinov2Model, logging

from oldfilm import media
from oldfilm.imaging.colour import luma
from oldfilm.imaging.picture import Picture
from oldfilm.rtn.hub import DINOV2, model_folder
from oldfilm.schemas.scan import ScanInfo
from oldfilm.training.scenery import town


def dinov2_seconds_a_frame() -> float:
    logging.disable_progress_bar()
    model = Dinov2Model.from_pretrained(model_folder(DINOV2)).requires_grad_(False)
    frame = torch.rand(1, 3, 364, 644)
    model(frame)
    start = time.perf_counter()
    for _ in range(8):
        model(frame)
    return (time.perf_counter() - start) / 8


def main() -> None:
    baseline = dinov2_seconds_a_frame()
    print(f"DINOv2: {baseline:.2f} s a frame")
    pan = town(np.random.default_rng(1), 26, 360, 640)
    pan += pan[-2:0:-1]
    info = ScanInfo(kind="video", picture=Picture(640, 360, "grey", 8, "gray"), fps=Fraction(24))
    for length in (20, 50, 500):
        with tempfile.TemporaryDirectory() as scratch:
            scan, key, out = (Path(scratch, name) for name in ("in.mkv", "key.png", "out.mkv"))
            greys = (cv2.convertScaleAbs(luma(pan[n % 50]), alpha=255) for n in range(length))
            media.write_master(scan, (grey[..., None] for grey in greys), info)
            cv2.imwrite(str(key), cv2.convertScaleAbs(pan[25][..., ::-1], alpha=255))
            cost = oldfilm("colourise", scan, out, "--key", key)
            chroma = [np.ptp(frame, axis=2).mean() for frame in media.open_scan(out).frames()]
        print(
            f"colourise 640x360, {length} frames: {cost}, "
            f"{cost.seconds / (baseline * length):.2f} of the baseline's time; "
            f"mean chroma {np.mean(chroma[:50]):.1f} in the first 50 frames, "
            f"{np.mean(chroma[-50:]):.1f} in the last",
            flush=True,
        )


if __name__ == "__main__":
    main()
