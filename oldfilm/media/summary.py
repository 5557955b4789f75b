"""A quick description of a scan."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from oldfilm.imaging.picture import Picture
from oldfilm.media.discovery.listing import list_reel
from oldfilm.media.frames import sequence
from oldfilm.media.video.container import fraction
from oldfilm.media.video.reader import Video

_QUICK_PIXELS, _MOST_SAMPLES = 10_000_000, 9


def describe(path: Path) -> dict[str, Any]:
    """Describe one file alone, or the sequence in a folder, decoding only the first frame.

    `fps` is as the header states it, junk or not: a number for frames, and for video the average
    rate as text ("30000/1001"). `first_frame_sha256` is of the native frame as little-endian
    16-bit samples, and is None for YUV and for floats, which get `first_frame_sha256_float32`.
    """
    listing = list_reel(path, alone=True)
    fps: str | float | None
    if listing.is_video:
        with Video(path) as video:
            first, header = video.native(video.first), video.header
            has_average = not (video.is_raw or video.has_pulldown)
            average = fraction(video.stream.average_rate) if has_average else None
            fps = str(rate) if (rate := average or header.rate) else None
            frames = video.count()
    else:
        first, header = sequence.read_first(listing.files)
        fps, frames = float(header.rate) if header.rate else None, len(listing.files)
    picture = header.picture
    digests: dict[str, str | None] = {"first_frame_sha256": None}
    if picture.floating:
        digests["first_frame_sha256_float32"] = _sha256(first, "<f4")
    elif picture.model != "yuv":
        digests["first_frame_sha256"] = _sha256(first, "<u2")
    return {
        "width": picture.width,
        "height": picture.height,
        "channels": picture.channels,
        "bit_depth": picture.bit_depth,
        "frames": frames,
        "fps": fps,
        **digests,
    }


def _sha256(frame: np.ndarray, dtype: str) -> str:
    digest = hashlib.sha256()
    for row in frame:  # A whole 4K frame of floats would be 150 MB of new memory.
        digest.update(np.ascontiguousarray(row, dtype).data)
    return digest.hexdigest()


def sample_frames(path: Path) -> tuple[list[np.ndarray], Picture]:
    """Native frames from along one file or a folder's sequence: as many as are quick to decode."""

    def shares(picture: Picture) -> np.ndarray:
        count = np.clip(_QUICK_PIXELS // (picture.width * picture.height), 1, _MOST_SAMPLES)
        return (np.arange(count) + 0.5) / count

    listing = list_reel(path, alone=True)
    if listing.is_video:
        with Video(path) as video:
            frames = [video.native(video.near(share)) for share in shares(video.header.picture)]
            return frames, video.header.picture
    picture = sequence.read_first(listing.files)[1].picture
    chosen = np.unique((shares(picture) * len(listing.files)).astype(int))
    return list(sequence.read_all([listing.files[n] for n in chosen], picture)), picture
