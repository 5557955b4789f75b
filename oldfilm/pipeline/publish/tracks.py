"""The video files of a package, and how a piece of each is encoded and read back."""

from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from oldfilm import media
from oldfilm.errors import OldfilmError
from oldfilm.media.video.encoding import Frames
from oldfilm.reel.plan import ReelPlan
from oldfilm.schemas.location import Location
from oldfilm.schemas.scan import ScanInfo
from oldfilm.store.layer import FrameLost, Layer, frame_hash
from oldfilm.store.payload import PRORES
from oldfilm.store.reel import Reel


class Track(NamedTuple):
    kind: Literal["master", "viewing", "prores", "trace"]
    ending: str
    """Of its file's name, after the reel's."""
    layer: str
    info: ScanInfo

    def file_name(self, reel: Reel) -> str:
        return f"{reel.name}.{self.ending}"

    def for_pieces(self) -> Track:
        """The same without what only the whole file has, so that a change to that reuses them."""
        whole = {
            "sound": (),
            "picture_start": 0.0,
            "timecode": None,
            "keycode": None,
            "gaps": (),
            "tags": {},
            "about": {},
            "notes": (),
        }
        return self._replace(info=self.info.model_copy(update=whole))

    def write(self, target: Path, frames: Frames, sounds: Sequence[Path] = ()) -> None:
        if self.kind == "viewing":
            media.write_viewing_copy(target, frames, self.info, next(iter(sounds), None))
        elif self.kind == "prores":
            write = media.write_prores if self.ending == "mov" else media.write_prores_4444
            write(target, frames, self.info, *sounds)
        else:
            media.write_master(target, frames, self.info, *sounds if self.kind == "master" else ())

    def encode(
        self, target: Path, reel: Reel, hashes: dict[int, str], tick: Callable[[], object]
    ) -> tuple[str, ...]:
        """Write these frames and decode them again. Returns a master's framemd5 hashes."""
        self.write(target, map(np.atleast_3d, validated(reel, self.layer, hashes)))
        if self.kind in ("viewing", "prores"):
            media.check_copy(target, self.info, len(hashes), 0)
            return ()
        md5s = []
        for decoded, number in zip_longest(media.read_back(target), hashes):
            if decoded is None or frame_hash(decoded[0]) != hashes.get(number):
                raise unlike_validated(Path(self.file_name(reel)), f"frame {number}")
            md5s.append(decoded[1])
            tick()
        return tuple(md5s) if self.kind == "master" else ()


def tracks_of(plan: ReelPlan) -> list[tuple[Track, dict[int, str]]]:
    """Each video file, with its frames' validated hashes. FFV1 cannot hold floats."""
    reel, info, final = plan.reel, plan.delivered, plan.layers[-1]
    if not info.fps:
        return []
    tracks = [Track("master", "mkv", final, info)] * (not info.picture.floating)
    tracks += [Track("viewing", "mp4", final, info)]
    tracks += [
        Track("prores", PRORES[n], final, info) for n in plan.recipe.deliverables if n in PRORES
    ]
    hashes, grey = reel.hashes(final), info.model_copy(update={"picture": info.picture.as_mask()})
    found = [(track, hashes) for track in tracks]
    for step in plan.steps:
        trace = Track("trace", f"{step.kind.trace}.mkv", step.kind.trace, grey)
        found.append((trace, reel.hashes(step.layer, of_traces=True)))
    return found


def validated(reel: Reel, layer: str, hashes: dict[int, str]) -> Iterator[np.ndarray]:
    """Frames of the store, each checked against its hash."""
    stored = Layer(reel.store, layer)
    for number, expected in hashes.items():
        if frame_hash(frame := stored.read(number)) != expected:
            raise FrameLost(
                f"Frame {number} of {reel.store / layer} is not what was validated: "
                "run the reel again to remake it."
            )
        yield frame


def unlike_validated(file: Location, what: str) -> OldfilmError:
    return OldfilmError(
        f"{file.name} read back with its {what} unlike what was validated, so nothing was "
        "archived: check the disks, then run the reel again."
    )
