"""Joining pieces of a picture track by packet copy, and proving them by their packets' hashes.

A piece is a run of frames that decodes on its own. It lies in a file of its own, or within a track
that was joined before.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer

from oldfilm.errors import OldfilmError
from oldfilm.schemas.location import Location

_CONTAINERS = {".mkv": "matroska", ".mov": "mov", ".mp4": "mov"}


class Piece(NamedTuple):
    file: Location
    frames: range
    """Its place in that file."""


class PiecesLost(OldfilmError):
    """A file of pieces, the one argument, is missing or damaged."""


@dataclass(frozen=True)
class Joined:
    """Pieces that a writer takes in place of frames. It must have their encoder's settings."""

    pieces: Sequence[Piece]

    def packets(self, stream: av.VideoStream, rate: Fraction) -> Iterator[av.Packet]:
        """The pieces' packets for an opened stream, timed in frames."""
        # A frame that is shown late is decoded this many frames early.
        delay, count = 2 * stream.codec_context.has_b_frames, 0
        for packets in _packets(self.pieces):
            start, first = count, None
            for packet in packets:
                shown = (packet.pts or 0) * (packet.time_base or 0) * rate
                first = shown if first is None else first
                packet.pts, packet.dts = start + round(shown - first), count - delay
                packet.stream, count = stream, count + 1
                yield packet


def packet_hashes(pieces: Sequence[Piece]) -> Iterator[str]:
    """Each piece's SHA-256, over all that decoding it depends on."""
    for packets in _packets(pieces):
        digest = hashlib.sha256()
        for number, packet in enumerate(packets):
            if number == 0:
                decoder = packet.stream and packet.stream.codec_context
                assert isinstance(decoder, av.VideoCodecContext)
                digest.update(f"{decoder.name} {decoder.width}x{decoder.height}".encode())
                digest.update(decoder.extradata or b"")
            digest.update(packet.size.to_bytes(8))
            digest.update(packet)
        yield digest.hexdigest()


def _packets(pieces: Sequence[Piece]) -> Iterator[Iterator[av.Packet]]:
    """Each piece's packets. A file that holds several is opened once, and read in order."""
    last = {piece.file: number for number, piece in enumerate(pieces)}
    with ExitStack() as stack:
        opened: dict[Location, tuple[ExitStack, Iterator[tuple[int, av.Packet]]]] = {}
        for number, (file, frames) in enumerate(pieces):
            if file not in opened:
                own = stack.enter_context(ExitStack())
                demuxed = own.enter_context(_opened(file)).demux(video=0)
                opened[file] = own, enumerate(packet for packet in demuxed if packet.size)
            yield _within(file, opened[file][1], frames)
            if last[file] == number:
                opened.pop(file)[0].close()


def _within(
    file: Location, packets: Iterator[tuple[int, av.Packet]], frames: range
) -> Iterator[av.Packet]:
    with _reading(file):
        for number, packet in packets:
            if number in frames:
                yield packet
            if number == frames[-1]:
                return
    raise PiecesLost(file)


@contextmanager
def _opened(file: Location) -> Iterator[InputContainer]:
    with ExitStack() as stack:
        with _reading(file):
            source = (
                f"file:{file}" if isinstance(file, Path) else stack.enter_context(file.open("rb"))
            )
            container = av.open(source, "r", _CONTAINERS[file.suffix], buffer_size=1 << 20)
        with container:
            if not container.streams.video:
                raise PiecesLost(file)
            yield container


@contextmanager
def _reading(file: Location) -> Iterator[None]:
    """A PermissionError is how S3 answers for an object in cold storage."""
    try:
        yield
    except (av.FFmpegError, FileNotFoundError, PermissionError) as error:
        raise PiecesLost(file) from error
