"""Reading a video file's picture."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Self

import av
import numpy as np

from oldfilm.errors import ScanError
from oldfilm.media import pixels
from oldfilm.media.header import (
    Header,
    check_dimensions,
    check_length,
    check_unchanged,
    cut_short,
    damaged,
    file_size,
)
from oldfilm.media.video import matroska
from oldfilm.media.video.container import (
    STRICT,
    moving_pictures,
    open_input,
    packets,
    seconds,
    stated_seconds,
    watched,
)

# Tags in which a master keeps what Matroska and FFV1 cannot state.
RATE_TAG, TRANSFER_TAG, MODEL_TAG = "OLDFILM_FRAME_RATE", "OLDFILM_TRANSFER", "OLDFILM_MODEL"
KEYCODE_TAG = "KEYCODE"

_CHROMA_LOCATIONS = {(1, 2): "left", (2, 2): "center", (1, 1): "topleft", (2, 1): "top"}


class Video:
    """An open video, read once from start to end. Opening decodes the first frame."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.container = open_input(path)
        try:
            self.stream = self._picture_stream()
            self._packets, self._shown = packets(path, self.container, [self.stream]), 0
            self._decoded = self._decode()
            first = next(self._decoded, None)
            if first is None:
                raise damaged(path, "it holds no frame")
            self.first = first
            self.header = self._header()
            self.lead_in = self._lead_in()
            check_length(path, self.expected_frames or 0)
        except BaseException:
            self.container.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.container.close()

    @property
    def expected_frames(self) -> int | None:
        length = stated_seconds(self.container, self.stream)
        return (
            round((length - self.lead_in) * (self.header.rate or 0)) or self.stream.frames or None
        )

    def frames(self) -> Iterator[av.VideoFrame]:
        """Every frame, provided that they come at the header's rate and none is missing."""
        rate = float(self.header.rate or 0)
        start = self._time(self.first)
        drift = 0.0
        for index, frame in enumerate(chain([self.first], self._decoded)):
            check_length(self.path, index + 1)
            where = f"Frame {index} of {self.path}"
            check_unchanged(where, _outline(frame), _outline(self.first))
            time = self._time(frame)
            if rate and time is not None and start is not None:
                held = self.lead_in if index else 0
                before, drift = drift, (time - start - held) * rate - index
                if abs(drift - before) > 0.55 or abs(drift) > 1:
                    raise ScanError(
                        f"{self.path} has a variable frame rate or has lost frames (frame {index} "
                        f"comes at {time - start:.3f} s, not {index / rate:.3f} s): "
                        "copy it again, or convert a copy to a constant rate."
                    )
            yield frame
        # Some formats count the time before the first frame as part of the duration.
        stated = seconds(self.stream, self.stream.duration) - max(start or 0, 0) - self.lead_in
        if stated * rate > index + 3:
            raise cut_short(self.path)

    def near(self, share: float) -> av.VideoFrame:
        """The key frame before this share of the video, or else the first. It ends `frames`."""
        with suppress(av.FFmpegError, StopIteration):
            length = (self.container.duration or 0) * share
            self.container.seek(int((self.container.start_time or 0) + length))
            if _outline(frame := next(self.container.decode(self.stream))) == _outline(self.first):
                return frame
        return self.first

    def count(self) -> int:
        """The number of frames, in the place of `frames`. Headers give none, or a wrong one."""
        # Such files are the large ones, and in the others FFmpeg's parser finds damage as it reads.
        if _is_intra(self.stream) and (count := self._count_unread()):
            return count
        return self._shown + sum(not packet.is_discard for packet in self._packets)

    def _count_unread(self) -> int | None:
        formats, index = self.container.format.name.split(","), self.stream.index_entries
        if "matroska" in formats:
            return matroska.count_pictures(self.path)
        # An edit list or fragments make QuickTime's index disagree with its headers.
        if "mov" in formats and len(index) == self.stream.frames == self.expected_frames:
            size = file_size(self.path)
            if all(not entry.is_discard and 0 < entry.size <= size - entry.pos for entry in index):
                return len(index)
        return None

    def native(self, frame: av.VideoFrame) -> np.ndarray:
        array = pixels.to_array(frame)
        if array.shape != self.header.picture.shape:  # Grey with alpha, kept as RGBA.
            return np.ascontiguousarray(array[..., ::3])
        return array

    def _time(self, frame: av.VideoFrame) -> float | None:
        # AVI has no presentation times, and FFmpeg's guesses are wrong where frames are reordered.
        guessed = self.container.format.name == "avi" and self.stream.codec_context.has_b_frames
        return None if guessed or frame.pts is None else float(seconds(self.stream, frame.pts))

    def _lead_in(self) -> float:
        """Seconds of empty frames after the first, by which AVI lets its sound start earlier."""
        entries = self.stream.index_entries
        if self.container.format.name != "avi" or len(entries) < 2 or not self.header.rate:
            return 0.0
        step = seconds(self.stream, entries[1].timestamp - entries[0].timestamp)
        return max(float(step - 1 / self.header.rate), 0.0)

    def _picture_stream(self) -> av.VideoStream:
        streams = moving_pictures(self.container)
        if not streams:
            raise ScanError(
                f"{self.path} has no moving picture: give a video, or a folder of frames."
            )
        if len(streams) > 1:
            raise ScanError(
                f"{self.path} has {len(streams)} picture tracks: copy the one to restore into a "
                "file of its own."
            )
        decoder = streams[0].codec_context
        if decoder is None:
            raise ScanError(
                f"{self.path} is in a video codec that FFmpeg cannot decode: export it as FFV1."
            )
        check_dimensions(self.path, decoder.width, decoder.height)
        decoder.options = dict(STRICT)
        # Threaded inter-frame decoders stop reporting what they conceal.
        decoder.thread_count = 0 if _is_intra(streams[0]) else 1
        return streams[0]

    def _decode(self) -> Iterator[av.VideoFrame]:
        count = 0
        for packet in chain(self._packets, [None]):
            self._shown += packet is not None and not packet.is_discard
            with watched(self.path, f"near frame {count}: "):
                frames = self.stream.decode(packet)
            for frame in frames:
                if frame.is_corrupt:
                    raise damaged(self.path, f"frame {count} does not decode cleanly")
                yield pixels.plain(frame, self.path)
                count += 1

    def _header(self) -> Header:
        tags = {
            name.upper(): value
            for name, value in (self.container.metadata | self.stream.metadata).items()
        }
        picture = pixels.picture_of(self.first)
        if picture.transfer == "unspecified":
            picture = replace(picture, transfer=tags.get(TRANSFER_TAG, picture.transfer))
        if tags.get(MODEL_TAG) == "grey" and picture.model == "rgb" and picture.alpha:
            picture = replace(picture, model="grey")
        aspect = self.stream.sample_aspect_ratio
        matrix = self.first.side_data.get("DISPLAYMATRIX")
        return Header(
            picture=picture,
            rate=self._rate(tags.get(RATE_TAG, "")),
            sample_aspect=aspect.as_integer_ratio() if aspect else None,
            field_order=pixels.FIELD_ORDERS[self.stream.codec_context.field_order],
            chroma_location=self._chroma_location() if picture.model == "yuv" else "unspecified",
            display_matrix=tuple(np.frombuffer(matrix, "i4").tolist()) if matrix else None,
            timecode=tags.get("TIMECODE"),
            keycode=tags.get(KEYCODE_TAG),
        )

    def _rate(self, tagged: str) -> Fraction | None:
        average, base = self.stream.average_rate, self.stream.guessed_rate
        # Raw DV gives its clock's frequency as the average.
        if not (average and base) or average > 100 * base:
            return base or average
        # A short or long last frame moves the average off the rate at which frames come.
        if self.stream.frames and self.stream.frames * abs(base / average - 1) < 1:
            return base
        # Matroska keeps a frame's length in nanoseconds, from which 60000/1001 does not return.
        exact = Fraction(round(average * 1001 / 1000) * 1000, 1001)
        if re.fullmatch(r"\d{1,9}(/[1-9]\d{0,8})?", tagged):
            exact, tolerance = Fraction(tagged), 1e-4
        else:
            tolerance = 2e-7
        return exact if abs(exact / average - 1) < tolerance else average

    def _chroma_location(self) -> str:
        fields: dict[int, int] = {}
        with suppress(ValueError):
            fields = matroska.track_fields(self.stream)
        across = fields.get(matroska.CHROMA_SITING_ACROSS, 0)
        down = fields.get(matroska.CHROMA_SITING_DOWN, 0)
        return _CHROMA_LOCATIONS.get((across, down), "unspecified")


def _is_intra(stream: av.VideoStream) -> bool:
    """Whether no frame is predicted from another. FFV1 carries over only its coder's state."""
    return stream.codec_context.codec.intra_only or stream.codec_context.name == "ffv1"


def _outline(frame: av.VideoFrame) -> str:
    return f"{frame.width}x{frame.height} {frame.format.name}"
