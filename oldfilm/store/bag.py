"""BagIt bags (RFC 8493): making them, and proving them whole on a disk or in S3."""

import hashlib
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from oldfilm.errors import OldfilmError
from oldfilm.hashing import digests_of
from oldfilm.imaging.threads import in_parallel
from oldfilm.schemas.location import Location
from oldfilm.schemas.provenance import NOTICE
from oldfilm.store.cold_storage import read_from_package
from oldfilm.store.files import naming_cold, sizes_under
from oldfilm.store.paths import Place, resolve_location
from oldfilm.store.payload import unlike_provenance
from oldfilm.store.versions import DECLARATION, PROVENANCE, provenance

_ALGORITHMS = ["md5", "sha256"]
_ABOUT, _RECORD = "bag-info.txt", f"data/{PROVENANCE}"
_TAG_MANIFESTS = [f"tagmanifest-{algorithm}.txt" for algorithm in _ALGORITHMS]
_TAG_FILES = [DECLARATION, _ABOUT, *(f"manifest-{algorithm}.txt" for algorithm in _ALGORITHMS)]
_LABELS = {
    "title": "Title",
    "identifier": "External-Identifier",
    "organisation": "Source-Organization",
    "source_element": "Source-Element",
    "notes": "Internal-Sender-Description",
}
_LARGEST_TAG_FILE = 2**30
_HASHES = hashlib.algorithms_guaranteed - {"shake_128", "shake_256"}

_MANIFEST = re.compile(r"(?:tag)?manifest-(\w+)\.txt")
_ENTRY = re.compile(r"([0-9a-fA-F]+)[ \t]+(.+)")
_TAGS = {
    DECLARATION: re.compile(r"BagIt-Version: (0\.97|1\.0)\nTag-File-Character-Encoding: UTF-8\n"),
    _ABOUT: re.compile(r"([^\s:][^\n:]*:.*\n([ \t].*\n)*)+"),
}


class Fixity(NamedTuple):
    size: int
    digests: dict[str, str]


def fixity_of(folder: Path, known: Mapping[str, Fixity] = {}) -> dict[str, Fixity]:
    """The size and checksums of each file under a folder. Those that are `known` are not read."""

    def read(name: str) -> Fixity:
        return known.get(name) or Fixity(sizes[name], digests_of(folder / name, _ALGORITHMS))

    names = sorted(sizes := sizes_under(folder))
    return dict(zip(names, in_parallel(read, names), strict=True))


def make_bag(
    folder: Path, name: str, about: Mapping[str, str] = {}, known: Mapping[str, Fixity] = {}
) -> None:
    """Move the folder's files into `data/`, and add the tag files."""
    payload = {f"data/{file}": fixity for file, fixity in fixity_of(folder, known).items()}
    entries = list(folder.iterdir())
    (folder / ".data").mkdir()
    for entry in entries:
        entry.rename(folder / ".data" / entry.name)
    (folder / ".data").rename(folder / "data")
    fields = {
        "Bag-Software-Agent": f"oldfilm {version('oldfilm')}",
        "Bagging-Date": date.today().isoformat(),
        "External-Description": NOTICE,
        "External-Identifier": name,
        "Internal-Sender-Identifier": name,
        **{_LABELS[key]: text for key, text in about.items()},
        "Payload-Oxum": f"{sum(file.size for file in payload.values())}.{len(payload)}",
    }
    # Version 1.0 spells % as %25, which the Library of Congress's own validator does not read back.
    declared = "0.97" if any("%" in file for file in payload) else "1.0"
    texts = {
        DECLARATION: f"BagIt-Version: {declared}\nTag-File-Character-Encoding: UTF-8\n",
        _ABOUT: "".join(map(_field, fields.items())),
        **_manifests("manifest", {file: fixity.digests for file, fixity in payload.items()}),
    }
    for file, text in texts.items():
        (folder / file).write_bytes(text.encode())
    tags = {file: digests_of(folder / file, _ALGORITHMS) for file in texts}
    for file, text in _manifests("tagmanifest", tags).items():
        (folder / file).write_bytes(text.encode())


def _field(field: tuple[str, str]) -> str:
    """Further lines are indented, so that none can pass for a field."""
    return f"{field[0]}: " + "\n  ".join(filter(str.strip, field[1].splitlines())) + "\n"


def _manifests(kind: str, digests: dict[str, dict[str, str]]) -> dict[str, str]:
    return {
        f"{kind}-{algorithm}.txt": "".join(f"{d[algorithm]}  {n}\n" for n, d in digests.items())
        for algorithm in _ALGORITHMS
    }


def is_complete(package: Location) -> bool:
    """Whether a package has every file that it should, at the right size in all.

    This reads no picture, so it is quick. `verify` does the rest.
    """
    bag = _Bag(package)
    listed = bag.entries("manifest-sha256.txt")
    return (
        all(bag.sizes.get(name) for name in (*_TAG_FILES, *_TAG_MANIFESTS))
        and bag.sizes.keys() >= listed.keys()
        and not any(bag.unlike_records(listed))
    )


def verify(package: Place) -> list[str]:
    """Check a package against its manifests and its provenance, and list what is wrong."""
    folder = resolve_location(package)
    if not (folder / DECLARATION).exists():
        raise OldfilmError(
            f"{folder} is not a readable package, as it has no {DECLARATION}: "
            "give a version's folder, like REEL/v1."
        )
    with naming_cold(folder):
        return _problems(_Bag(folder))


def _problems(bag: _Bag) -> list[str]:
    expected, malformed = bag.checksums()
    malformed += [name for name, form in _TAGS.items() if not form.fullmatch(bag.text(name))]

    def problem(name: str) -> str | None:
        if name in bag.special:
            return f"{name} is a link or a special file"
        if name not in expected or name == "fetch.txt":
            return f"{name} is not part of the package"
        if name not in bag.sizes:
            return f"{name} is missing"
        if digests_of(bag.file(name), list(expected[name])) != expected[name]:
            return f"{name} has changed"
        if name in malformed:
            return f"{name} is empty or malformed"
        lacking = sorted(set(_ALGORITHMS) - expected[name].keys())
        if lacking and name not in _TAG_MANIFESTS:
            return f"{name} has no {lacking[0]} checksum"
        return None

    names = sorted({*bag.sizes, *bag.special, *expected})
    payload = {n: sums.get("sha256", "") for n, sums in expected.items() if n.startswith("data/")}
    problems = list(filter(None, in_parallel(problem, names)))
    problems += [f"{name} is there twice, with its accents composed and not" for name in bag.twins]
    return problems or list(bag.unlike_records(payload))


def _composed(name: str) -> str:
    """One spelling of a name, since some file systems write accents their own way."""
    return unicodedata.normalize("NFC", name)


class _Bag:
    """A bag's files, listed once. Links and special files are never opened."""

    def __init__(self, folder: Location) -> None:
        special = set(_special_files(folder))
        found = {name: size for name, size in sizes_under(folder).items() if name not in special}
        self._folder, self.special = folder, set(map(_composed, special))
        self._spelt = {_composed(name): name for name in found}
        self.sizes = {name: found[spelt] for name, spelt in self._spelt.items()}
        self.twins = [name for name, count in Counter(map(_composed, found)).items() if count > 1]

    def file(self, name: str) -> Location:
        return self._folder / self._spelt[name]

    def text(self, name: str) -> str:
        """A tag file with its lines ended alike, or nothing if it is missing or past the limit."""
        if not 0 < self.sizes.get(name, 0) <= _LARGEST_TAG_FILE:
            return ""
        lines = read_from_package(self._folder, self._spelt[name]).splitlines()
        return "".join(f"{line.decode(errors='replace')}\n" for line in lines if line.strip())

    def entries(self, manifest: str) -> dict[str, str]:
        """A manifest's checksums by name. It has none unless each line lists a file of its own."""
        lines = [_ENTRY.fullmatch(line) for line in self.text(manifest).split("\n")[:-1]]
        entries = {
            _composed(line[2]): line[1].lower()
            for line in lines
            if line and line[2].startswith("data/") != manifest.startswith("tag")
        }
        return entries if len(entries) == len(lines) else {}

    def checksums(self) -> tuple[dict[str, dict[str, str]], list[str]]:
        """The checksums of each file that must be there, and the manifests that are malformed."""
        required = (*_TAG_FILES, *_TAG_MANIFESTS)
        expected, malformed = defaultdict[str, dict[str, str]](dict, {n: {} for n in required}), []
        for manifest in filter(None, map(_MANIFEST.fullmatch, self.sizes)):
            entries = self.entries(manifest[0]) if manifest[1] in _HASHES else {}
            malformed += [] if entries else [manifest[0]]
            for name, value in entries.items():
                expected[name][manifest[1]] = value
        return dict(expected), malformed

    def unlike_records(self, payload: dict[str, str]) -> Iterator[str]:
        """How a payload, as SHA-256 by name, departs from bag-info.txt and from its provenance."""
        total = f"{sum(self.sizes[name] for name in payload)}.{len(payload)}"
        if re.findall(r"^Payload-Oxum:\s*(.*)", self.text(_ABOUT), re.MULTILINE) != [total]:
            yield f"{_ABOUT} does not state the payload's size, {total}"
        if record := _RECORD in payload and provenance(self._folder):
            yield from unlike_provenance(payload, record)
        else:
            yield f"{_RECORD} is missing or is not a record of provenance"


def _special_files(folder: Location) -> Iterator[str]:
    """The links, pipes and devices under a folder. S3 has none."""
    waiting = [str(folder)] if isinstance(folder, Path) and folder.is_dir() else []
    while waiting:
        with os.scandir(waiting.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                elif not entry.is_file(follow_symlinks=False):
                    yield entry.path[len(str(folder)) + 1 :]
