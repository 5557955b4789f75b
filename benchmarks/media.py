"""Ingest and FFV1 encoding of 10-bit 2K DPX, against the libraries alone and against `ffmpeg`."""

import argparse
import hashlib
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from numcodecs import Blosc

from oldfilm import media
from oldfilm.media.master import ffv1_options
from oldfilm.media.pixels import picture_for
from oldfilm.pipeline.ingest import ingest
from oldfilm.pipeline.source import stamp
from oldfilm.schemas.manifest import SCAN, Manifest, Source
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.scan import ScanInfo
from oldfilm.store.layer import Layer
from oldfilm.store.lease import take_lease
from oldfilm.store.reel import Reel

PICTURE = picture_for((1556, 2048, 3), 10)


class Time(NamedTuple):
    wall: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s, {self.cpu:.2f} s of CPU, {self.cpu / self.wall:.2f} cores"


def timed(work: Callable[[], object]) -> Time:
    def now() -> np.ndarray:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = time.process_time() + children.ru_utime + children.ru_stime
        return np.array([time.perf_counter(), cpu])

    start = now()
    work()
    return Time(*now() - start)


def grainy(count: int) -> Iterator[np.ndarray]:
    ramp = np.linspace(150, 800, PICTURE.width)[:, None]
    frame = np.random.default_rng(0).normal(ramp, 6, PICTURE.shape).astype(PICTURE.dtype)
    return (np.roll(frame, number, 0) for number in range(count))


def libraries_alone(files: list[Path]) -> dict[str, float]:
    """CPU seconds that PyAV, hashlib and Blosc take, with the store's settings."""
    decoder = av.CodecContext.create("dpx", "r")
    blosc = Blosc("lz4", 1, Blosc.BITSHUFFLE)
    spent = np.zeros(3)
    for path in files:
        start = time.process_time()
        frame = np.ascontiguousarray(decoder.decode(av.Packet(path.read_bytes()))[0].to_ndarray())
        decoded = time.process_time()
        hashlib.sha256(frame.data).digest()
        hashed = time.process_time()
        blosc.encode(np.ascontiguousarray(frame.transpose(2, 0, 1)))
        spent += np.diff([start, decoded, hashed, time.process_time()])
    return dict(zip(("decode", "hash", "compress"), spent, strict=True))


def run(folder: Path, count: int) -> None:
    info = ScanInfo(kind="sequence", picture=PICTURE, fps=Fraction(24))
    media.write_sequence(folder / "scan", "dpx", grainy(count), info)
    scan = media.open_scan(folder / "scan")
    print(f"{count} frames\ndecoding: {timed(lambda: sum(1 for _ in scan.frames()))}")
    alone = libraries_alone(scan.files)
    print("alone: " + ", ".join(f"{name} {cpu:.2f} s" for name, cpu in alone.items()))

    with take_lease(folder / "work") as lease:
        reel = Reel(lease.folder, lease)
        reel.put(Manifest(scan=scan.path, destination=folder, recipe=Recipe(), info=scan.info))
        reel.put(Source(files=(), sidecars=(), stamp=stamp(scan)))
        taken = timed(lambda: ingest(reel))
        print(f"ingest: {taken}; {taken.cpu / sum(alone.values()):.2f} times their CPU time")
        frames = map(Layer(reel.store, SCAN).read, range(count))
        ours = timed(lambda: media.write_master(folder / "ours.mkv", frames, scan.info))

    command = ["ffmpeg", "-v", "error", "-i", str(scan.path / "%06d.dpx"), "-c:v", "ffv1"]
    for name, value in ffv1_options(folder, PICTURE).items():
        command += [f"-{name}", value]
    theirs = timed(lambda: subprocess.run([*command, folder / "theirs.mkv"], check=True))
    print(f"ffmpeg: {theirs}\nencoding: {ours}; {ours.wall / theirs.wall:.2f} times its time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=96)
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch), parser.parse_args().frames)
