"""Core-seconds to repair 300 frames of 640x360, from FFV1 to FFV1, by whole commands.

VapourSynth is timed if `VAPOURSYNTH_PYTHON` names a Python that can run `vapoursynth_peer.py`.
"""

import os
from pathlib import Path

from benchmarks import film, table
from benchmarks.stages import rtn_seconds
from benchmarks.timing import command, ffmpeg, program

_FRAMES = 300


def run(folder: Path, seed: int) -> None:
    scan = film.save_video(folder / "scan.mkv", film.worn(seed, [_FRAMES]))
    filters = "-vf", "deflicker,format=gbrp,tmedian", "-c:v", "ffv1"
    costs = {
        "oldfilm restore": command("restore", scan, folder / "ours.mkv").seconds,
        "the RTN authors' code, calculated": rtn_seconds(_FRAMES),
        "FFmpeg's deflicker and tmedian": ffmpeg("-i", scan, *filters, folder / "f.mkv").seconds,
    }
    if python := os.environ.get("VAPOURSYNTH_PYTHON"):
        script = Path(__file__).with_name("vapoursynth_peer.py")
        costs["VapourSynth"] = program(python, script, scan, folder / "v.mkv").seconds
    table.heading("Tool", "Core-seconds", "oldfilm's lead")
    for name, seconds in costs.items():
        table.row(
            name, table.figure(seconds), f"{table.figure(seconds / costs['oldfilm restore'])}x"
        )
