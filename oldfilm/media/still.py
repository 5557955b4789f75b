"""Decoding one image with FFmpeg."""

import threading
from pathlib import Path
from typing import cast

import av

from oldfilm.errors import ScanError
from oldfilm.media import pixels
from oldfilm.media.container import STRICT, watched
from oldfilm.media.header import damaged, file_size, readable

_MAX_BYTES = 2**31 - 2**10
"""The most that one of FFmpeg's packets holds."""

# A reused decoder keeps its buffers, and takes a third of the time of a new one.
_decoders = threading.local()


def load(path: Path) -> bytes:
    if file_size(path) > _MAX_BYTES:
        raise ScanError(f"{path} is over the 2 GiB limit for one frame: check the file.")
    with readable(path):
        return path.read_bytes()


def decode(codec: str, content: bytes, path: Path) -> av.VideoFrame:
    # Taken out while in use, so that a decoder that failed is not used again.
    decoder = vars(_decoders).pop(codec, None)
    if decoder is None:
        decoder = av.CodecContext.create(codec, "r")
        decoder.options = dict(STRICT)
        decoder.thread_count = 1
    # Decoders may read a few bytes past the end, and only a packet made by size is padded.
    packet = av.Packet(len(content))
    packet.update(content)
    # Or a reused PNG decoder adds the picture to the one before.
    packet.is_keyframe = True
    with watched(path):
        frames = cast(av.VideoCodecContext, decoder).decode(packet)
    if len(frames) != 1 or frames[0].is_corrupt:
        raise damaged(path, "its picture does not decode")
    setattr(_decoders, codec, decoder)
    return pixels.plain(frames[0], path)
