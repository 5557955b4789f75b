"""Which work folder has a reel, so that a package's commands need not name one.

A package names no folder. Each user keeps a note of where they archived each reel from.
"""

from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from oldfilm.schemas.location import Location, RecordedLocation
from oldfilm.schemas.manifest import Record, digest
from oldfilm.store.durable import write_whole
from oldfilm.store.files import names_in
from oldfilm.store.reel import Reel


class Whereabouts(Record):
    work: RecordedLocation
    scan: RecordedLocation
    destination: RecordedLocation


def _notes(name: str) -> Path:
    return user_state_path("oldfilm") / "reels" / digest(name)[:32]


def note_whereabouts(reel: Reel, scan: Location, destination: Location) -> None:
    note = Whereabouts(work=reel.folder.parent, scan=scan, destination=destination)
    with suppress(OSError):  # A service may have no home to write in.
        file = _notes(reel.name) / f"{digest(str(note.work))[:32]}.json"
        write_whole(file, note.model_dump_json())


def whereabouts(name: str) -> list[Whereabouts]:
    """The notes of every reel of this name that its archive still has."""
    found = []
    for file in sorted(names_in(_notes(name))):
        with suppress(OSError, ValueError):
            note = Whereabouts.model_validate_json((_notes(name) / file).read_bytes())
            found += [note] if (note.destination / name).exists() else []
    return found
