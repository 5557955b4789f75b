"""One checksum list, as md5sum, sha256sum, BSD and OpenSSL write them."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from oldfilm.errors import ScanError
from oldfilm.media.discovery.folders import cached
from oldfilm.media.discovery.numbering import folded
from oldfilm.media.header import ordinary_size, readable

_LARGEST_LIST = 2**29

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
_LONGEST_LINE = 8192


@dataclass(frozen=True)
class Checksum:
    algorithm: str
    """The algorithm's name in `hashlib`."""
    digest: str
    """The digest in lower-case hexadecimal."""
    listed_in: Path


@dataclass(frozen=True)
class Entry:
    name: PurePosixPath
    checksum: Checksum

    @property
    def place(self) -> Path:
        return Path(os.path.normpath(self.checksum.listed_in.absolute().parent / self.name))

    def exists(self) -> bool:
        """Whether the file is where the list says. An absolute name is another machine's."""
        return not self.name.is_absolute() and os.path.lexists(self.place)

    @cached_property
    def is_local(self) -> bool:
        """Whether its folder is where the list says."""
        return not self.name.is_absolute() and os.path.lexists(self.place.parent)

    def lies_in(self, folder: Path) -> bool:
        """Whether it is in this folder or, if it was listed elsewhere, in one named alike."""
        below = os.path.relpath(folder, self.checksum.listed_in.parent)
        if self.is_local:
            return os.path.normpath(self.name.parent) == below
        return below == "." or folded(f"/{self.name.parent}").endswith(folded(f"/{below}"))


def subject_of(name: str) -> str | None:
    """What a checksum list is named after: nothing, for `MD5SUMS`. None for any other file."""
    match = _LIST.fullmatch(folded(name))
    return (match[1] or match[2] or "").removeprefix("manifest") if match else None


@cached
def read_list(path: Path, subject: str) -> tuple[list[Entry], str | None]:
    """A list's entries and its first fault. A bare digest is that of the file `subject`."""
    try:
        if ordinary_size(path) > _LARGEST_LIST:
            return [], f"{path} is over the 512 MiB limit for a checksum list: split it."
        with readable(path):
            text = path.read_text(encoding="utf-8-sig", errors="replace")
    except ScanError as error:
        return [], str(error)
    if text.startswith("#format: frame checksums"):  # FFmpeg's, of pictures and not of files.
        return [], None
    entries, fault = [], None
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith(("#", ";")):
            continue
        patterns = _LINES if len(line) <= _LONGEST_LINE else ()
        match = next(filter(None, (pattern.fullmatch(line) for pattern in patterns)), None)
        if "\ufffd" in line or "\0" in line:
            fault = fault or f"{path} is not UTF-8 text: save it as UTF-8."
        elif not match or not (name := match["name"] or subject):
            fault = fault or (
                f"Line {number} of {path} is not a checksum and a file name: "
                "correct it, or make the list again with md5sum or sha256sum."
            )
        else:
            # Where a name has a backslash, md5sum doubles it and starts the line with another.
            name = name.replace("\\\\" if match["escaped"] else "\\", "/").strip('"')
            name = name.removeprefix(f"{path.absolute().parent}/")
            checksum = Checksum(_ALGORITHMS[len(match["digest"])], match["digest"].lower(), path)
            entries.append(Entry(PurePosixPath(name), checksum))
    if not entries:
        fault = fault or f"{path} lists no checksums: let its copy finish, or remove it."
    return entries, fault
