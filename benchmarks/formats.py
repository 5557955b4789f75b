"""Core-seconds to ingest 3 / 30 frames of 2K. The baseline, `ffmpeg`, also hashes and writes."""

import hashlib
import shutil
import time
from pathlib import Path
from statistics import median

import av
import numpy as np
from numcodecs import Blosc

from benchmarks import film, table
from benchmarks.interfaces import emptied
from benchmarks.timing import call, ffmpeg
from oldfilm import media
from oldfilm.compute.threads import Threads
from oldfilm.pipeline.intake.register import registered
from oldfilm.pipeline.intake.request import RunRequest
from oldfilm.pipeline.steps import ingest
from oldfilm.schemas.recipe import Recipe

_FORMATS = {
    "DPX, 10-bit": ("%06d.dpx", "-pix_fmt gbrp10le"),
    "TIFF, 16-bit": ("%06d.tif", "-pix_fmt rgb48le -compression_algo raw"),
    "PNG, 16-bit": ("%06d.png", "-pix_fmt rgb48be -compression_level 1"),
    "EXR, half": ("%06d.exr", "-format half -compression zip16"),
    "FFV1, 10-bit": ("reel.mkv", "-c:v ffv1 -level 3 -g 1 -slices 24"),
    "ProRes HQ": ("reel.mov", "-c:v prores -profile:v 3 -pix_fmt yuv422p10le"),
    "H.264": ("reel.mp4", "-preset veryfast -crf 18 -pix_fmt yuv420p"),
}


def _repeated(file: Path, folder: Path) -> Path:
    """Ten times as long, without encoding it again."""
    if "%" not in file.name:
        ffmpeg("-stream_loop", 9, "-i", file, "-c", "copy", folder / file.name)
    else:
        for number, frame in enumerate(sorted(file.parent.iterdir()) * 10):
            shutil.copyfile(frame, folder / (file.name % number))
    return folder / file.name


def _libraries_alone(files: list[Path]) -> float:
    """The CPU seconds in which PyAV, hashlib and Blosc decode, hash and compress DPX frames."""
    decoder, blosc = av.CodecContext.create("dpx", "r"), Blosc("lz4", 1, Blosc.BITSHUFFLE)
    start = time.process_time()
    for path in files:
        frame = np.ascontiguousarray(decoder.decode(av.Packet(path.read_bytes()))[0].to_ndarray())
        hashlib.sha256(frame.data).digest()
        blosc.encode(np.ascontiguousarray(frame.transpose(2, 0, 1)))
    return time.process_time() - start


def _against_libraries(scan: Path, folder: Path) -> float:
    with registered(RunRequest(scan, folder / "a", folder / "w", recipe=Recipe(fps=24))) as reel:
        start = time.process_time()
        ingest(reel, Threads())
        return (time.process_time() - start) / _libraries_alone(media.open_scan(scan).files)


def run(folder: Path, seed: int) -> None:
    source = film.save_dpx(folder / "source", film.worn(seed, [3]), film.TWO_K) / "%06d.dpx"
    table.features("Python", "Command and flow")
    for name, (file, options) in _FORMATS.items():
        small = emptied(folder / "small") / file
        ffmpeg("-framerate", 24, "-i", source, *options.split(), small)
        large = _repeated(small, emptied(folder / "large"))
        scans = [each.parent if "%" in file else each for each in (small, large)]
        costs = [
            [
                call(way, scan, emptied(folder / "out"), fps=24, until="ingest").of("ingest")
                for scan in scans
            ]
            for way in ("directly", "flow")
        ]
        raw = "-c:v", "rawvideo", emptied(folder / "out") / "raw.nut"
        table.feature(name, ffmpeg("-i", large, "-f", "framehash", "-", *raw).seconds, *costs)
        if file.endswith("dpx"):
            share = median(_against_libraries(scans[1], emptied(folder / "out")) for _ in range(3))
    print(f"\nDPX takes {share:.2f} times the CPU of decoding, hashing and compressing alone.")
