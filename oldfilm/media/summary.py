"""A quick description of a scan."""

import hashlib
from pathlib import Path
from typing import Any

from oldfilm.media import sequence
from oldfilm.media.container import open_input, packets
from oldfilm.media.listing import list_reel
from oldfilm.media.video import Video


def describe(path: Path) -> dict[str, Any]:
    """Describe one file alone, or the sequence in a folder, decoding only the first frame.

    `fps` is as the header states it, junk or not: a number for frames, and for video the average
    rate as text ("30000/1001"). `first_frame_sha256` is of the native frame as little-endian
    16-bit samples, and is None for YUV and for floats, which get `first_frame_sha256_float32`.
    """
    listing = list_reel(path, alone=True)
    fps: str | float | None
    if listing.is_video:
        with Video(path) as video, open_input(path) as container:
            first, header = video.native(video.first), video.header
            fps = str(rate) if (rate := video.stream.average_rate or header.rate) else None
            # Headers give no count, or a wrong one.
            stored = packets(path, container, [container.streams[video.stream.index]])
            frames = sum(not packet.is_discard for packet in stored)
    else:
        first, header = sequence.read_first(listing.files)
        fps, frames = float(header.rate) if header.rate else None, len(listing.files)
    picture = header.picture
    digests: dict[str, str | None] = {"first_frame_sha256": None}
    if picture.floating:
        digests["first_frame_sha256_float32"] = hashlib.sha256(first.astype("<f4").data).hexdigest()
    elif picture.model != "yuv":
        digests["first_frame_sha256"] = hashlib.sha256(first.astype("<u2").data).hexdigest()
    return {
        "width": picture.width,
        "height": picture.height,
        "channels": picture.channels,
        "bit_depth": picture.bit_depth,
        "frames": frames,
        "fps": fps,
        **digests,
    }
