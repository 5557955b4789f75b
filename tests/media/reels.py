"""Small generated scans, and FFmpeg's own tools as an independent check."""

import json
import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction

import imagecodecs
import numpy as np
import pytest

from oldfilm.imaging.picture import Picture
from oldfilm.media import open_scan
from oldfilm.media.pixels import layout_for
from oldfilm.schemas.scan import ScanInfo


def picture(width=48, height=32, model="rgb", depth=8, **more):
    draft = Picture(width, height, model, depth, "", **more)
    return replace(draft, pixel_format=layout_for(draft))


def info_for(picture, fps=24, **more):
    return ScanInfo(kind="sequence", picture=picture, fps=Fraction(fps), **more)


def noise(picture, count=2, seed=0):
    """Native frames over the whole range of code values."""
    shape = (count, *picture.shape)
    if picture.floating:
        frames = np.random.default_rng(seed).normal(0.5, 2, shape).astype(picture.dtype)
        frames.flat[:3] = np.nan, np.inf, -0.0
        return frames
    frames = np.random.default_rng(seed).integers(0, 2**picture.bit_depth, shape, picture.dtype)
    if picture.model == "yuv":
        rows, columns = picture.chroma_block
        chroma = frames[:, ::rows, ::columns, 1:3].repeat(rows, 1).repeat(columns, 2)
        frames[..., 1:3] = chroma[:, : picture.height, : picture.width]
    return frames


def png_reel(folder, names):
    folder.mkdir(parents=True, exist_ok=True)
    frames = noise(picture(), len(names))
    for name, frame in zip(names, frames, strict=True):
        (folder / name).write_bytes(imagecodecs.png_encode(frame))
    return frames


def read(path, **options):
    return np.array(list(open_scan(path, **options).frames()))


def _run(tool, *arguments):
    if not shutil.which(tool):
        pytest.skip(f"{tool} is not installed")
    command = [tool, "-v", "error", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=True).stdout


def ffmpeg(*arguments):
    return _run("ffmpeg", "-y", *arguments)


def ffmpeg_frames(path, picture):
    """Grey or RGB frames as the `ffmpeg` command decodes them, in the layout of their own depth."""
    depth = "" if picture.bit_depth == 8 else f"{picture.bit_depth}le"
    layout = {1: "gray", 3: "gbrp", 4: "gbrap"}[picture.channels] + depth
    if picture.channels > 1 and picture.bit_depth in (8, 16):
        layout = {"gbrp": "rgb24", "gbrap": "rgba", "gbrp16le": "rgb48le"}.get(layout, "rgba64le")
    raw = np.frombuffer(
        ffmpeg("-i", path, "-pix_fmt", layout, "-f", "rawvideo", "-"), picture.dtype
    )
    if not layout.startswith("gbr"):
        return raw.reshape(-1, *picture.shape)
    planes = raw.reshape(-1, picture.channels, picture.height, picture.width)
    return np.moveaxis(planes, 1, -1)[..., [2, 0, 1, 3][: picture.channels]]


def ffprobe(path):
    return json.loads(_run("ffprobe", "-show_streams", "-of", "json", path))["streams"]


def clip(path, options="", sound=True):
    """One second of 64x48 test pattern at 24 fps, with a tone."""
    tone = "-f lavfi -i sine=d=1:r=48000" if sound else ""
    ffmpeg(*f"-f lavfi -i testsrc2=s=64x48:r=24:d=1 {tone} {options}".split(), path)
    return path


def wav(path, seconds=0.5):
    ffmpeg("-f", "lavfi", "-i", f"sine=d={seconds}:r=96000", "-c:a", "pcm_s24le", path)
    return path


def decoded_sound(path, track=0):
    return ffmpeg("-i", path, "-map", f"0:a:{track}", "-f", "s32le", "-")


def frame_hashes(framemd5):
    return [line.split()[-1] for line in framemd5.splitlines() if not line.startswith("#")]
