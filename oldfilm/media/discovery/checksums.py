"""The checksums that the lists inside and beside a scan supply for its files."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from oldfilm.errors import ScanError
from oldfilm.hashing import digests_of
from oldfilm.media.discovery.checksum_list import Checksum, Entry, read_list, subject_of
from oldfilm.media.discovery.companions import titles_of
from oldfilm.media.discovery.folders import cached, entries_if_allowed, folder_cache, is_junk
from oldfilm.media.discovery.listing import Listing
from oldfilm.media.discovery.numbering import folded, patterns_of, sequences
from oldfilm.media.header import readable
from oldfilm.media.scan import Scan

type Fetch = Callable[[Iterable[Path]], None]
"""A function that makes files readable, by downloading them if need be."""


def _on_disk(_: Iterable[Path]) -> None:
    """The `Fetch` of files that are readable already."""


@folder_cache()
def supplied_checksums(scan: Scan | Listing, fetch: Fetch = _on_disk) -> dict[Path, list[Checksum]]:
    """What the lists inside and beside a scan say of each of its files that they name.

    Raises ScanError for a list that cannot be read, or that names a file which the scan lacks.
    """
    files = {folded(path.name): path for path in (*scan.files, *scan.sidecars)}
    found: dict[Path, list[Checksum]] = defaultdict(list)
    for path, (entries, fault, own) in checksum_lists(scan, fetch).items():
        for entry in entries:
            file = files.get(folded(entry.name.name))
            if file and (entry.lies_in(file.parent) or (own and not entry.exists())):
                found[file].append(entry.checksum)
            elif not file and _is_lost(entry, scan, own):
                raise ScanError(
                    f"{path} lists {entry.name}, which is not there: "
                    "let the copy finish, or copy that file again from its source."
                )
        if fault:
            raise ScanError(fault)
    return dict(found)


def verified_sha256(path: Path, expected: Iterable[Checksum] = ()) -> str:
    """A file's SHA-256, from one reading that also checks what was supplied for it."""
    expected = list(expected)
    with readable(path):
        digests = digests_of(path, {"sha256", *(checksum.algorithm for checksum in expected)})
    for checksum in expected:
        if digests[checksum.algorithm] != checksum.digest:
            raise ScanError(
                f"{path} does not match its {checksum.algorithm} checksum in {checksum.listed_in}: "
                "copy it again from its source."
            )
    return digests["sha256"]


def checksum_lists(
    scan: Scan | Listing, fetch: Fetch
) -> dict[Path, tuple[list[Entry], str | None, bool]]:
    """Each list that concerns a scan: the entries that may, any fault, and if it is the scan's own.

    The work follows the scan's size, however many reels and lists share its folder.
    """
    around = (scan.folder or scan.files[0]).parent
    shared = _shared_lists(around, fetch)
    inside = [path for path in scan.sidecars if subject_of(path.name) is not None]
    if not (inside or shared.subjects):
        return {}
    fetch(inside)
    # A list with a bare digest is named after its file, with or without the extension.
    names = {folded(path.stem): path.name for path in scan.files}
    names |= {folded(path.name): path.name for path in (*scan.files, *scan.sidecars)}
    titles = titles_of(scan.name) | {folded(scan.path.name)}
    if scan.folder and len(entries_if_allowed(around)[1]) == 1:
        titles.add("")
    own = dict.fromkeys([*inside, *shared.named_after(titles)], True)
    found = {}
    for path, is_own in (dict.fromkeys(shared.named_after(names), False) | own).items():
        subject = subject_of(path.name) or ""
        found[path] = *read_list(path, names.get(subject, subject)), is_own
    others: dict[Path, list[Entry]] = {path: [] for path in shared.named_after([""])}
    for entry in shared.entries_for(scan):
        others.setdefault(entry.checksum.listed_in, []).append(entry)
    return {path: (held, shared.faults[path], False) for path, held in others.items()} | found


class _SharedLists:
    """The lists in a folder of reels, indexed by their names and by the files that they name."""

    def __init__(self, folder: Path, fetch: Fetch) -> None:
        named = ((path, subject_of(path.name)) for path in entries_if_allowed(folder)[0])
        self.subjects = {path: subject for path, subject in named if subject is not None}
        self.faults: dict[Path, str | None] = {}
        self._folder = folder
        self._by_title = defaultdict[str, list[Path]](list)
        self._by_file = defaultdict[tuple[str, object], list[Entry]](list)
        fetch(self.subjects)
        for path, subject in self.subjects.items():
            for title in titles_of(subject):
                self._by_title[title].append(path)
            entries, self.faults[path] = read_list(path, subject)
            for entry in entries:
                for key in self._keys(entry):
                    self._by_file[key].append(entry)

    @staticmethod
    def _keys(entry: Entry) -> Iterator[tuple[str, object]]:
        """An entry's folder and file names. A missing frame also goes by its name's patterns."""
        folder = folded(os.path.basename(os.path.normpath(entry.name.parent)))  # noqa: PTH119
        names = {folded(entry.name.name), *(() if entry.exists() else patterns_of(entry.name.name))}
        return ((f, name) for f in {folder, folder if entry.is_local else "."} for name in names)

    def named_after(self, titles: Iterable[str]) -> list[Path]:
        return sorted({path for title in titles for path in self._by_title.get(title, ())})

    def entries_for(self, scan: Scan | Listing) -> Iterator[Entry]:
        """The entries that name one of a scan's files, or a frame that it lacks."""

        def held(file: Path, name: object) -> Iterator[Entry]:
            folder = "." if file.parent == self._folder else folded(file.parent.name)
            return (e for e in self._by_file.get((folder, name), ()) if e.lies_in(file.parent))

        files = {folded(path.name): path for path in (*scan.files, *scan.sidecars)}
        for name, file in files.items():
            yield from held(file, name)
        first, last = scan.files[0], scan.files[-1]
        for pattern in patterns_of(first.name) & patterns_of(last.name) if first != last else ():
            yield from (e for e in held(first, pattern) if folded(e.name.name) not in files)


_shared_lists = cached(_SharedLists)


def _is_lost(entry: Entry, scan: Scan | Listing, own: bool) -> bool:
    """Whether an entry that names none of the scan's files should have."""
    parts = [part for part in entry.name.parts if part != ".."]
    if not parts or any(map(is_junk, parts)) or subject_of(parts[-1]) is not None or entry.exists():
        return False
    if own:
        return True
    ends = {scan.files[0], scan.files[-1]}
    in_sequence = len(ends) > 1 and [len(s) for s in sequences([*ends, entry.place])] == [3]
    return in_sequence and entry.lies_in(scan.files[0].parent)
