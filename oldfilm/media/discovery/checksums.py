"""The checksum lists that come with a scan, as md5sum, sha256sum, BSD and OpenSSL write them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from oldfilm.errors import ScanError
from oldfilm.hashing import digests_of
from oldfilm.media.discovery.listing import Listing, entries_above, is_junk, titles_of
from oldfilm.media.discovery.numbering import folded, sequences
from oldfilm.media.header import readable
from oldfilm.media.scan import Scan

_ALGORITHMS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}
_WORD = r"(?:md5|sha-?(?:1|256|512))(?:sums?)?|checksums?"
# `reel.md5`, `reel_checksums.txt`, `MD5SUMS` and `md5_reel.txt`.
_LIST = re.compile(rf"(.*?)(?:(?:^|[._ -]+)(?:{_WORD}))+(?:\.txt)?|(?:{_WORD})[._ -]+(.+)\.txt")
_DIGEST = "(?P<digest>" + "|".join(f"[0-9a-f]{{{length}}}" for length in _ALGORITHMS) + ")"
_LINES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<escaped>\\)?{_DIGEST}(?:\s+\*?(?P<name>.+))?",
        rf"(?P<escaped>\\)?(?:md5|sha[\d-]+) ?\((?P<name>.+)\) ?= ?{_DIGEST}",
        rf"(?P<escaped>)(?P<name>.+?)\s+{_DIGEST}",
    )
]


@dataclass(frozen=True)
class Checksum:
    algorithm: str
    """As `hashlib` names it."""
    digest: str
    """In lower case."""
    listed_in: Path


@dataclass(frozen=True)
class _Entry:
    name: PurePosixPath
    checksum: Checksum

    @property
    def place(self) -> Path:
        return Path(os.path.normpath(self.checksum.listed_in.absolute().parent / self.name))

    def exists(self) -> bool:
        """An absolute name says where the file was before it was copied here."""
        return not self.name.is_absolute() and os.path.lexists(self.place)

    def lies_in(self, folder: Path) -> bool:
        """Whether it is in this folder or, if it was listed elsewhere, in one named alike."""
        below = os.path.relpath(folder, self.checksum.listed_in.parent)
        if not self.name.is_absolute() and os.path.lexists(self.place.parent):
            return os.path.normpath(self.name.parent) == below
        return below == "." or folded(f"/{self.name.parent}").endswith(folded(f"/{below}"))


def supplied_checksums(scan: Scan | Listing) -> dict[Path, list[Checksum]]:
    """What the lists inside and beside a scan say of each of its files that they name.

    Raises ScanError for a list that cannot be read, or that names a file which the scan lacks.
    """
    files = {folded(path.name): path for path in (*scan.files, *scan.sidecars)}
    # A list with a bare digest is named after its file, with or without the extension.
    subjects = {folded(path.stem): path.name for path in scan.files}
    subjects |= {name: path.name for name, path in files.items()}
    found: dict[Path, list[Checksum]] = defaultdict(list)
    for path, subject, own in _lists(scan):
        faults: list[ScanError] = []
        concerned = own or not subject or subject in subjects
        for entry in _entries(path, subjects.get(subject, subject), faults):
            file = files.get(folded(entry.name.name))
            if file and (entry.lies_in(file.parent) or (own and not entry.exists())):
                found[file].append(entry.checksum)
                concerned = True
            elif not file and _is_lost(entry, scan, own):
                raise ScanError(
                    f"{path} lists {entry.name}, which is not there: "
                    "let the copy finish, or copy that file again from its source."
                )
        # Another reel's broken list must not stop this one.
        if faults and concerned:
            raise faults[0]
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


def checksum_lists(scan: Scan | Listing) -> list[Path]:
    """The files that `supplied_checksums` reads."""
    return [path for path, _, _ in _lists(scan)]


def _lists(scan: Scan | Listing) -> Iterator[tuple[Path, str, bool]]:
    """Each list, what it is named after (nothing, for `MD5SUMS`), and if it is this reel's own."""
    around = scan.folder.parent if scan.folder else scan.files[0].parent
    beside, folders = entries_above(around)
    only_reel = scan.folder is not None and len(folders) == 1
    titles = titles_of(scan.name) | {folded(scan.path.name)}
    inside = set(scan.sidecars)
    for path in (*scan.sidecars, *beside):
        if match := _LIST.fullmatch(folded(path.name)):
            subject = (match[1] or match[2] or "").removeprefix("manifest")
            named = bool(titles & titles_of(subject))
            yield path, subject, path in inside or named or (only_reel and not subject)


def _entries(path: Path, subject: str, faults: list[ScanError]) -> Iterator[_Entry]:
    with readable(path):
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    if text.startswith("#format: frame checksums"):  # FFmpeg's, of pictures and not of files.
        return
    empty = True
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith(("#", ";")):
            continue
        match = next(filter(None, (pattern.fullmatch(line) for pattern in _LINES)), None)
        if "\ufffd" in line or "\0" in line:
            faults.append(ScanError(f"{path} is not UTF-8 text: save it as UTF-8."))
        elif not match or not (name := match["name"] or subject):
            faults.append(
                ScanError(
                    f"Line {number} of {path} is not a checksum and a file name: "
                    "correct it, or make the list again with md5sum or sha256sum."
                )
            )
        else:
            # Where a name has a backslash, md5sum doubles it and starts the line with another.
            name = name.replace("\\\\" if match["escaped"] else "\\", "/").strip('"')
            name = name.removeprefix(f"{path.absolute().parent}/")
            digest = match["digest"].lower()
            empty = False
            yield _Entry(PurePosixPath(name), Checksum(_ALGORITHMS[len(digest)], digest, path))
    if empty:
        faults.append(ScanError(f"{path} lists no checksums: let its copy finish, or remove it."))


def _is_lost(entry: _Entry, scan: Scan | Listing, own: bool) -> bool:
    """Whether an entry that names none of the scan's files should have."""
    parts = [part for part in entry.name.parts if part != ".."]
    if (
        not parts
        or any(map(is_junk, parts))
        or _LIST.fullmatch(folded(parts[-1]))
        or entry.exists()
    ):
        return False
    if own:
        return True
    ends = {scan.files[0], scan.files[-1]}
    in_sequence = len(ends) > 1 and [len(s) for s in sequences([*ends, entry.place])] == [3]
    return in_sequence and entry.lies_in(scan.files[0].parent)
