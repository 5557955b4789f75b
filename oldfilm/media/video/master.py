"""The lossless master: FFV1 version 3 (RFC 9043)."""

import hashlib
import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, cast

import av
import numpy as np

from oldfilm.errors import OldfilmError
from oldfilm.imaging.picture import Picture
from oldfilm.imaging.threads import ahead
from oldfilm.media import pixels
from oldfilm.media.header import Header, outline
from oldfilm.media.video import encoding, geometry, matroska
from oldfilm.media.video.container import open_output
from oldfilm.media.video.reader import KEYCODE_TAG, MODEL_TAG, RATE_TAG, TRANSFER_TAG, Video
from oldfilm.schemas.scan import ScanInfo

_OPTIONS = {"level": "3", "g": "1", "slicecrc": "1", "coder": "1", "context": "1"}
# Rows and columns of slices. Archives ask for 24, but frames past 8K need more, and tiny or oddly
# subsampled ones another grid.
_GRIDS = ((4, 6), (5, 6), (4, 5), (4, 4), (3, 4), (3, 3), (2, 3), (2, 2), (7, 7), (8, 8), (1, 1))


def _stored(picture: Picture) -> Picture:
    """FFV1 has grey with alpha only at 8 bits, so deeper frames are kept as RGBA."""
    if picture.model == "grey" and picture.alpha and picture.bit_depth > 8:
        return replace(picture, model="rgb")
    return picture


def _covers(length: int, slices: int, block: int) -> bool:
    """Whether the last slice reaches the last chroma sample. FFmpeg lets 4:1:1 fall short."""
    start = length * (slices - 1) // slices
    return start // block + math.ceil((length - start) / block) >= math.ceil(length / block)


def ffv1_options(target: Path, picture: Picture) -> dict[str, str]:
    """The encoder's settings, with the first count of slices that it accepts for this picture."""
    for grid in () if picture.floating else _GRIDS:
        if not all(map(_covers, picture.shape[:2], grid, picture.chroma_block, strict=True)):
            continue
        options = _OPTIONS | {"slices": str(math.prod(grid))}
        encoder = av.CodecContext.create("ffv1", "w")
        assert isinstance(encoder, av.VideoCodecContext)
        encoder.width, encoder.height = picture.width, picture.height
        encoder.options, encoder.thread_count = dict(options), 1
        try:
            encoder.pix_fmt = pixels.layout_for(_stored(picture))
            encoder.open()
        except av.FFmpegError, ValueError:
            continue
        return options
    raise OldfilmError(
        f"{target} cannot be written, because FFV1 version 3 does not hold {outline(picture)} "
        "frames: write a folder of frames."
    )


def write_ffv1(
    target: Path, format: str, frames: encoding.Frames, info: ScanInfo, sounds: Sequence[Path]
) -> None:
    rate = encoding.frame_rate(target, info)
    picture, stored = info.picture, _stored(info.picture)
    options = ffv1_options(target, picture)
    to_frame = encoding.converter(stored, stored, info)

    def convert(array: np.ndarray) -> av.VideoFrame:
        array = pixels.check_native(array, picture)
        return to_frame(array if stored == picture else array[..., [0, 0, 0, 1]])

    tags = {RATE_TAG: str(rate)}
    if stored != picture:
        tags[MODEL_TAG] = picture.model
    if picture.transfer not in ("unspecified", *pixels.TRANSFERS.values()):
        tags[TRANSFER_TAG] = picture.transfer
    if info.timecode:
        tags["timecode"] = info.timecode
    if info.keycode:
        tags[KEYCODE_TAG] = info.keycode
    fields = _display_fields(info) if format == "matroska" else {}
    if fields:
        tags["title"] = matroska.ROOM

    with open_output(target, format) as output:
        stream = encoding.add_picture(output, "ffv1", options, stored, info)
        stream.metadata.update(tags)
        encoding.mux_with_sound(output, encoding.encode(stream, frames, convert, info), sounds)
    if fields:
        matroska.amend_picture(target, fields)


def _display_fields(info: ScanInfo) -> dict[int, Any]:
    """The aspect, aperture and light levels, which PyAV cannot give FFmpeg's Matroska muxer."""
    fields: dict[int, Any] = dict(zip(matroska.CROP, info.crop or (), strict=False))
    if info.sample_aspect:
        left, top, right, bottom = info.crop or (0, 0, 0, 0)
        width, height = info.picture.width - left - right, info.picture.height - top - bottom
        shape = Fraction(*info.sample_aspect) * width / height
        fields[matroska.DISPLAY_WIDTH], fields[matroska.DISPLAY_HEIGHT] = shape.as_integer_ratio()
        fields[matroska.DISPLAY_UNIT] = matroska.AS_RATIO
    hdr, names = info.hdr, zip(matroska.MASTERING_FIELDS, geometry.MASTERING, strict=True)
    levels = {matroska.MAX_CLL: "max_cll", matroska.MAX_FALL: "max_fall"}
    colour: dict[int, Any] = {
        field: int(hdr[name]) for field, name in levels.items() if name in hdr
    }
    if mastering := {field: float(hdr[name]) for field, name in names if name in hdr}:
        colour[matroska.MASTERING] = mastering
    return fields | ({matroska.COLOUR: colour} if colour else {})


def write_master(
    target: Path, frames: encoding.Frames, info: ScanInfo, *sounds: Path | None
) -> None:
    """Write native frames as FFV1 in Matroska, with every track of each sound file."""
    write_ffv1(target, "matroska", frames, info, [sound for sound in sounds if sound])


def _as_displayed(plane: np.ndarray, header: Header) -> np.ndarray:
    """Turn a plane as the `ffmpeg` command does, wherever that only rearranges its samples."""
    a, b, _, c, d, *_ = header.display_matrix or (1, 0, 0, 0, 1)
    if not (a or d) and len(set(header.picture.chroma_block)) == 1:
        return plane.swapaxes(0, 1)[:: np.sign(b) or 1, :: np.sign(c) or 1]
    return plane if b or c else plane[:: np.sign(d) or 1, :: np.sign(a) or 1]


def read_back(master: Path) -> Iterator[tuple[np.ndarray, str]]:
    """The master's native frames, each with the hash that FFmpeg's framemd5 gives it."""
    # The decoder's threads would stand idle while a frame is hashed and used.
    with Video(master) as video, closing(cast(Generator, ahead(video.frames()))) as frames:
        for frame in frames:
            digest = hashlib.md5(usedforsecurity=False)
            for plane in pixels.planes(frame):
                digest.update(np.ascontiguousarray(_as_displayed(plane, video.header)).data)
            yield video.native(frame), digest.hexdigest()


def write_framemd5(target: Path, master: Path, hashes: Iterable[str]) -> None:
    """List the hashes that `read_back` gave for a master's frames, as FFmpeg does."""
    with Video(master) as video, target.open("w", encoding="ascii", newline="\n") as listing:
        header, planes = video.header, pixels.planes(video.first)
        period, size = 1 / Fraction(header.rate or 1), sum(plane.nbytes for plane in planes)
        across, down = header.sample_aspect or (0, 1)
        height, width, _ = _as_displayed(planes[0], header).shape
        listing.write(
            "#format: frame checksums\n#version: 2\n#hash: MD5\n"
            f"#tb 0: {period.numerator}/{period.denominator}\n"
            "#media_type 0: video\n#codec_id 0: rawvideo\n"
            f"#dimensions 0: {width}x{height}\n"
            f"#sar 0: {across}/{down}\n"
            "#stream#, dts,        pts, duration,     size, hash\n"
        )
        for index, md5 in enumerate(hashes, round(video.start / period)):
            listing.write(f"0, {index:10}, {index:10}, {1:8}, {size:8}, {md5}\n")
