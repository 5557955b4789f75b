"""Reading a video file's picture."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate, chain, islice, pairwise, repeat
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
from oldfilm.media.kinds import camera_raw
from oldfilm.media.video import geometry, matroska
from oldfilm.media.video.container import (
    STRICT,
    fraction,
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

_FORMAT_TAGS = "encoder", "major_brand", "minor_version", "compatible_brands", "timecode"

_FIELDS = dict.fromkeys(("tt", "tb"), "top field first") | dict.fromkeys(
    ("bb", "bt"), "bottom field first"
)
_MATRICES = {1: "BT.709", 5: "BT.601", 6: "BT.601", 9: "BT.2020"}
_CHROMA_LOCATIONS = {(1, 2): "left", (2, 2): "center", (1, 1): "topleft", (2, 1): "top"}


class Video:
    """An open video, read once from start to end. Opening decodes the first frame."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.container = open_input(path)
        try:
            self.stream = self._picture_stream()
            self._packets, self._times = (
                packets(path, self.container, [self.stream]),
                list[int | None](),
            )
            ahead = 0 if _is_intra(self.stream) else geometry.PACKETS_OF_CADENCE
            opening = list(islice(self._packets, ahead))
            self.has_pulldown = geometry.has_pulldown(self.stream, opening)
            self._packets, self._fields = chain(opening, self._packets), geometry.FieldReader()
            self._states = dict[str, str]()
            self._decoded = self._decode()
            first = next(self._decoded, None)
            if first is None:
                raise damaged(path, "it holds no frame")
            self.first = first
            self.header = self._header()
            self.lead_in, self.repeats = self._lead_in(), self._repeats()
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
        for index, (frame, is_repeat) in enumerate(self._with_repeats()):
            check_length(self.path, index + 1)
            time = None if is_repeat else self._time(frame)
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

    def _with_repeats(self) -> Iterator[tuple[av.VideoFrame, bool]]:
        for number, frame in enumerate(chain([self.first], self._decoded)):
            yield frame, False
            yield from repeat((frame, True), self.repeats.get(number, 0))

    @property
    def is_raw(self) -> bool:
        return self.container.format.name in ("dv", "mpegvideo")

    @property
    def start(self) -> Fraction:
        """When the first frame is shown. A stream that was cut can start with some that are not."""
        stated = self._time(self.first) is None
        return seconds(self.stream, self.stream.start_time if stated else self.first.pts)

    @property
    def tags(self) -> dict[str, str]:
        found = self.container.metadata.items()
        return {
            name.encode(errors="replace").decode(): text
            for name, text in found
            if name.lower() not in _FORMAT_TAGS
        }

    @property
    def notes(self) -> Iterator[str]:
        if self.has_pulldown:
            yield "It is film flagged for 3:2 pulldown, and is kept as its own frames, at 23.976."
        if self.repeats:
            earlier = accumulate(self.repeats.values(), initial=0)
            places = [str(n + before) for n, before in zip(self.repeats, earlier, strict=False)]
            more = f" and {len(places) - 50} more" if len(places) > 50 else ""
            yield (
                f"The capture dropped {sum(self.repeats.values())} of its frames. As AVI directs, "
                f"the frame before is repeated: frame {', '.join(places[:50])}{more}."
            )
        yield from (f"Its {what} is not carried." for what in geometry.unkept(self.first))

    def near(self, share: float) -> av.VideoFrame:
        """The key frame before this share of the video, or else the first. It ends `frames`."""
        with suppress(av.FFmpegError, StopIteration):
            length = (self.container.duration or 0) * share
            self.container.seek(int((self.container.start_time or 0) + length))
            frame = pixels.plain(next(self.container.decode(self.stream)), self.path)
            if _outline(frame) == _outline(self.first):
                return frame
        return self.first

    def count(self) -> int:
        """The number of frames, in the place of `frames`. Headers give none, or a wrong one."""
        # Such files are the large ones, and in the others FFmpeg's parser finds damage as it reads.
        if _is_intra(self.stream) and (count := self._count_unread()):
            return count
        times = chain(self._times, (p.pts for p in self._packets if not p.is_discard))
        # An open group of pictures starts with some that need the group before.
        first = None if self._time(self.first) is None else self.first.pts
        shown = sum(time is None or first is None or time >= first for time in times)
        return shown + sum(self.repeats.values())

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

    def _repeats(self) -> dict[int, int]:
        """How many of AVI's empty frames follow each frame that has any, after the lead-in."""
        if self.container.format.name != "avi" or not self.header.rate:
            return {}
        entries = list(self.stream.index_entries)
        times = [entry.timestamp for entry in entries]
        # Without its index, a file has entries only for what has been read.
        if (
            entries
            and entries[-1].pos + entries[-1].size > 0.9 * file_size(self.path)
            and not self.stream.codec_context.has_b_frames
        ):
            times.append(self.stream.duration or 0)
        steps = (round(seconds(self.stream, b - a) * self.header.rate) for a, b in pairwise(times))
        return {number: step - 1 for number, step in enumerate(steps) if number and step > 1}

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
        if decoder.name == "prores_raw":
            raise camera_raw(self.path, "ProRes RAW")
        check_dimensions(self.path, decoder.width, decoder.height)
        decoder.options = dict(STRICT)
        # Threaded inter-frame decoders stop reporting what they conceal.
        decoder.thread_count = 0 if _is_intra(streams[0]) else 1
        return streams[0]

    def _decode(self) -> Iterator[av.VideoFrame]:
        count = sent = 0
        for packet in chain(self._packets, [None]):
            if packet is not None and not packet.is_discard and not count:
                self._times.append(packet.pts)
            with watched(self.path, f"near frame {count}: "):
                frames = self.stream.decode(packet)
            if aspect := self.stream.codec_context.sample_aspect_ratio:
                self._check_steady(
                    sent, "aspect", f"{aspect.numerator}:{aspect.denominator} in pixel aspect"
                )
            sent += packet is not None and not packet.is_discard
            for frame in frames:
                if frame.is_corrupt:
                    raise damaged(self.path, f"frame {count} does not decode cleanly")
                self._check_frame(count, frame)
                yield pixels.plain(frame, self.path)
                count += 1

    def _check_steady(self, number: int, what: str, state: str) -> None:
        check_unchanged(
            f"Frame {number} of {self.path}", state, self._states.setdefault(what, state)
        )

    def _check_frame(self, number: int, frame: av.VideoFrame) -> None:
        """Refuse a change in what a master states once for all its frames."""
        self._check_steady(number, "size", _outline(frame))
        # A whole frame among interlaced ones loses nothing by being shown as fields.
        order = "progressive" if self.has_pulldown else self._fields.order(frame)
        stated = pixels.FIELD_ORDERS[self.stream.codec_context.field_order]
        if not number:
            # The container speaks for frames that have no flags of their own.
            is_stated = stated in _FIELDS and _FIELDS.get(order) in (None, _FIELDS[stated])
            self._first_order = stated if is_stated and not self.has_pulldown else order
        if order != "progressive" or (not number and self._first_order == order):
            self._check_steady(number, "fields", _FIELDS.get(order, order))
        if matrix := _MATRICES.get(frame.colorspace):
            self._check_steady(number, "matrix", matrix)
        if frame.color_range:
            self._check_steady(number, "range", f"{pixels.RANGES[frame.color_range]}-range")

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
        fields: dict[int, int] = {}
        with suppress(ValueError, av.FFmpegError):
            fields = matroska.track_fields(self.stream)
        crop, aspect = geometry.aperture(self.stream, self.first, fields)
        siting = (
            fields.get(matroska.CHROMA_SITING_ACROSS, 0),
            fields.get(matroska.CHROMA_SITING_DOWN, 0),
        )
        is_told = self._first_order != "progressive" or self.has_pulldown
        return Header(
            picture=picture,
            rate=geometry.FILM_ON_NTSC if self.has_pulldown else self._rate(tags.get(RATE_TAG, "")),
            sample_aspect=aspect.as_integer_ratio() if aspect else None,
            field_order=self._first_order
            if is_told
            else pixels.FIELD_ORDERS[self.stream.codec_context.field_order],
            chroma_location=_CHROMA_LOCATIONS.get(siting, "unspecified")
            if picture.model == "yuv"
            else "unspecified",
            display_matrix=pixels.display_matrix(self.first),
            timecode=tags.get("TIMECODE") or self.first.metadata.get("timecode"),
            crop=crop,
            hdr=geometry.light_levels(self.first),
            keycode=tags.get(KEYCODE_TAG),
        )

    def _rate(self, tagged: str) -> Fraction | None:
        average, base = fraction(self.stream.average_rate), fraction(self.stream.guessed_rate)
        # A raw stream has no average, and gives a default or its clock's frequency.
        if not (average and base) or self.is_raw or average > 100 * base:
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


def _is_intra(stream: av.VideoStream) -> bool:
    """Whether no frame is predicted from another. FFV1 carries over only its coder's state."""
    return stream.codec_context.codec.intra_only or stream.codec_context.name == "ffv1"


def _outline(frame: av.VideoFrame) -> str:
    return f"{frame.width}x{frame.height} {frame.format.name}"
