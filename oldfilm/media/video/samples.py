"""A sound track as blocks of samples on a clock, and back."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from oldfilm.errors import ScanError
from oldfilm.media.pixels import samples_in
from oldfilm.media.video.container import (
    STRICT,
    moving_pictures,
    open_input,
    packets_of,
    seconds,
    watched,
)

_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
_SLACK = 0.02
"""Seconds by which a timestamp may differ from the count of samples, with nothing missing."""


class Block(NamedTuple):
    start: int
    """In samples."""
    samples: np.ndarray
    """`(sample, channel)`, of the decoder's own type."""
    rate: int


def array_of(frame: av.AudioFrame) -> np.ndarray:
    dtype, count = _TYPES[frame.format.packed.name], frame.layout.nb_channels
    if frame.format.is_planar:
        return np.stack([samples_in(plane, dtype)[: frame.samples] for plane in frame.planes], 1)
    return samples_in(frame.planes[0], dtype)[: frame.samples * count].reshape(-1, count).copy()


def frame_of(block: Block, layout: av.AudioLayout | str) -> av.AudioFrame:
    name = next(name for name, dtype in _TYPES.items() if block.samples.dtype == dtype)
    frame = av.AudioFrame(name, layout, len(block.samples))
    samples_in(frame.planes[0], block.samples.dtype)[: block.samples.size] = block.samples.ravel()
    frame.pts, frame.sample_rate, frame.time_base = block.start, block.rate, Fraction(1, block.rate)
    return frame


def decoded(path: Path, index: int, shift: Fraction = Fraction()) -> Iterator[Block]:
    """A file's sound track as its edit list presents it, so many seconds later."""
    with open_input(path) as container:
        stream, first, position = container.streams.audio[index], "", 0
        stream.codec_context.options = dict(STRICT)
        for packet in packets_of(path, stream, flush=True):
            with watched(path, "in its sound: "):
                frames = stream.decode(packet)
            for frame in (frame for frame in frames if frame.samples):
                time, rate = seconds(stream, frame.pts), frame.sample_rate
                found = f"{frame.layout.nb_channels}-channel at {rate} Hz"
                if found != (first := first or found):
                    raise ScanError(
                        f"The sound of {path} becomes {found} at {_place(stream, time)}, but "
                        f"starts as {first}: split the reel where it changes."
                    )
                position = position if frame.pts is None else round((time + shift) * rate)
                yield Block(position, array_of(frame), rate)
                position += frame.samples


def _place(stream: av.AudioStream, time: Fraction) -> str:
    for picture in moving_pictures(stream.container):  # type: ignore[arg-type]
        elapsed = time - seconds(picture, picture.start_time)
        return f"frame {round(elapsed * (picture.guessed_rate or 0))}"
    return f"{float(time):.2f} s"


def unbroken(blocks: Iterable[Block], *, keep_all: bool = False) -> Iterator[Block]:
    """Blocks that follow one another, with silence for what is missing.

    Samples that come early are dropped to keep in sync, unless all are to be kept.
    """
    position = None
    for start, samples, rate in blocks:
        position = start if position is None else position
        if abs(start - position) > _SLACK * rate:
            yield from silence(range(position, start), samples, rate)
            samples = samples if keep_all else samples[max(position - start, 0) :]
            position = max(position, start)
        if len(samples):
            yield Block(position, samples, rate)
        position += len(samples)


def from_zero(blocks: Iterable[Block]) -> Iterator[Block]:
    """Unbroken blocks that start at time zero."""
    for number, (start, samples, rate) in enumerate(unbroken(blocks)):
        if number == 0:
            yield from silence(range(start), samples, rate)
        if len(samples := samples[max(-start, 0) :]):
            yield Block(max(start, 0), samples, rate)


def silence(span: range, like: np.ndarray, rate: int) -> Iterator[Block]:
    for start in span[::4096]:
        shape = min(span.stop - start, 4096), like.shape[1]
        yield Block(start, np.full(shape, 128 * (like.dtype == "u1"), like.dtype), rate)


def without(blocks: Iterable[Block], spans: Sequence[tuple[Fraction, Fraction]]) -> Iterator[Block]:
    """Blocks with these ordered spans of seconds cut out, and the rest closed up."""
    for start, samples, rate in blocks:
        for begins, ends in reversed(spans):
            first, last = round(begins * rate), round(ends * rate)
            if first < start + len(samples) and last > start:
                samples = np.delete(samples, slice(max(first - start, 0), last - start), 0)
            start -= min(max(start - first, 0), last - first)
        if len(samples):
            yield Block(start, samples, rate)


def as_float(samples: np.ndarray) -> np.ndarray:
    """From -1 to 1."""
    if samples.dtype.kind == "f":
        return np.nan_to_num(samples.astype("f4"), posinf=1, neginf=-1)
    return samples.astype("f4") / 2 ** (8 * samples.itemsize - 1) - (samples.dtype == "u1")


def encoded(blocks: Iterable[Block], stream: av.AudioStream) -> Iterator[av.Packet]:
    for block in blocks:
        yield from stream.encode(frame_of(block, stream.codec_context.layout))
    yield from stream.encode(None)
