"""Opening a scan of any kind."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from oldfilm.imaging.threads import ahead
from oldfilm.media.discovery.companions import is_sound
from oldfilm.media.discovery.listing import Recorded, list_reel
from oldfilm.media.frames import sequence
from oldfilm.media.header import check_unchanged, outline
from oldfilm.media.video import sound, subtitles
from oldfilm.media.video.reader import Video
from oldfilm.media.video.soundtrack import sound_notes
from oldfilm.schemas.scan import FASTEST, SLOWEST, TAKEN_FOR_BT709, Gap, ScanInfo, parse_rate


@dataclass(frozen=True)
class Scan:
    path: Path
    name: str
    """The default name of the reel."""
    info: ScanInfo
    files: list[Path]
    """The video, or the frames in order."""
    sidecars: list[Path]
    """Other files of the reel, to be copied unchanged. No two have the same name."""
    expected_frames: int | None
    """Exact for a sequence, and an estimate for video."""
    folder: Path | None = None
    """The folder that a sequence has to itself, with its sidecars."""
    left_out: dict[Path, str] = field(default_factory=dict)
    """Files that may be meant as sidecars but are not taken, each with the cause and remedy."""

    def frames(self) -> Iterator[np.ndarray]:
        """Native frames, as `Picture` defines them. Damage raises ScanError when it is reached."""
        if self.info.kind == "sequence":
            yield from sequence.read_all(self.files, self.info.picture)
            return
        with Video(self.path) as video:
            check_unchanged(self.path, outline(video.header.picture), outline(self.info.picture))
            yield from ahead(map(video.native, video.frames()))


def open_scan(
    path: Path, *, alone: bool = False, allow_gaps: bool = False, recorded: Recorded = None
) -> Scan:
    """List a scan, check its headers and decode its first frame.

    `path` is a video, a folder of frames, or one frame, which stands for its sequence. With
    `alone`, a file is opened without its sequence or sidecars. With `allow_gaps`, the frames on
    either side of missing numbers follow one another, and `info.gaps` records the numbers.
    """
    listing = list_reel(path, alone=alone, allow_gaps=allow_gaps, recorded=recorded)
    if listing.is_video:
        with Video(path) as video:
            header, expected = video.header, video.expected_frames
            tracks = sound.tracks_in(path, video.container)
            start = (
                float(video.start - sound.origin(video.container)) + video.lead_in
                if tracks
                else 0.0
            )
            tags = video.tags
            notes = [*video.notes, *subtitles.notes(video)]
    else:
        header, expected = sequence.read_first(listing.files)[1], len(listing.files)
        tracks, start, notes, tags = [], 0.0, [], {}
    for sidecar in filter(is_sound, listing.sidecars):
        tracks += sound.sidecar_tracks(sidecar)
    picture = header.picture
    if picture.transfer == "linear" and not picture.floating:
        notes.append(TAKEN_FOR_BT709)
        picture = replace(picture, transfer="bt709")
    if (picture.model, picture.alpha, picture.bit_depth) == ("yuv", True, 12):
        notes.append(
            "Its master is FFV1 in 12-bit YUV with alpha, which FFmpeg 8 reads and 5.1 cannot."
        )
    header = replace(header, picture=picture, notes=(*notes, *sound_notes(tracks)))
    stated = {name: value for name, value in vars(header).items() if name != "rate"}
    info = ScanInfo(
        kind="video" if listing.is_video else "sequence",
        fps=_believable(header.rate),
        sound=tuple(tracks),
        picture_start=start,
        tags=tags,
        gaps=tuple(Gap(**gap._asdict()) for gap in listing.gaps),
        **stated,
    )
    files, sidecars = listing.files, listing.sidecars
    return Scan(
        path, listing.name, info, files, sidecars, expected, listing.folder, listing.left_out
    )


def _believable(rate: Fraction | float | None) -> Fraction | None:
    if rate is None or not SLOWEST <= rate <= FASTEST:
        return None
    if isinstance(rate, Fraction):
        return rate
    # DPX holds a 32-bit float, and writers that have no rate to state put 1.
    return parse_rate(f"{rate:.3f}") if rate > 1 else None
