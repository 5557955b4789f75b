"""Decoding one image with FFmpeg."""

import threading
from pathlib import Path
from typing import cast

import av

from oldfilm.errors import ScanError
from oldfilm.media import pixels
from oldfilm.media.header import cut_short, damaged, file_size, readable
from oldfilm.media.video.container import STRICT, watched

_MAX_BYTES = 2**31 - 2**10
"""The most that one of FFmpeg's packets holds."""

# A reused decoder keeps its buffers, and takes a third of the time of a new one.
_decoders = threading.local()


type Content = av.Packet | bytes


def load(path: Path) -> av.Packet:
    """A file's bytes, read straight into a decoder's buffer so that no copy holds the GIL."""
    size = file_size(path)
    if size > _MAX_BYTES:
        raise ScanError(f"{path} is over the 2 GiB limit for one frame: check the file.")
    # Decoders may read a few bytes past the end, and only a packet made by size is padded.
    packet = av.Packet(size)
    with readable(path), path.open("rb") as file:
        if file.readinto(packet) < size:
            raise cut_short(path)
    return packet


def decode(codec: str, content: Content, path: Path) -> av.VideoFrame:
    # Taken out while in use, so that a decoder that failed is not used again.
    decoder = vars(_decoders).pop(codec, None)
    if decoder is None:
        decoder = av.CodecContext.create(codec, "r")
        decoder.options = dict(STRICT)
        decoder.thread_count = 1
    if isinstance(content, bytes):
        packet = av.Packet(len(content))
        packet.update(content)
    else:
        packet = content
    # Or a reused PNG decoder adds the picture to the one before.
    packet.is_keyframe = True
    with watched(path):
        frames = cast(av.VideoCodecContext, decoder).decode(packet)
    if len(frames) != 1 or frames[0].is_corrupt:
        raise damaged(path, "its picture does not decode")
    setattr(_decoders, codec, decoder)
    return pixels.plain(frames[0], path)
