"""Which files make up a cube, its references or a folder of cubes, going by their names alone."""

import re
from collections import defaultdict
from pathlib import Path

from oldfilm.errors import ScanError
from oldfilm.media.discovery.folders import Paths, cached, entries, suffix_of
from oldfilm.media.discovery.listing import refuse_unfinished
from oldfilm.media.frames.sequence import FORMATS
from oldfilm.media.header import readable

_DATA = ("", ".img", ".dat", ".raw", ".bin", ".bil", ".bip", ".bsq", ".hyspex", ".cube")
# `white_house` and `dark_alley` are films.
_REFERENCE = re.compile(r"(?<![a-z])(white|dark)[_ -]?ref(?:erence)?(?![a-z])|^(white|dark)$")


def find_cubes(path: Path) -> list[Path]:
    """The headers that a header, a data file or a folder stands for; none for any other scan."""
    with readable(path):
        if not path.is_dir():
            header = _header_of(path)
            return [header] if header else []
        files, folders = entries(path)
        headers = [file for file in _headers(files) if not _REFERENCE.search(_key(file))]
        # Cubes often come with previews, but a stray header does not make frames a cube.
        if any(suffix_of(file) in FORMATS for file in files) and not any(map(data_files, headers)):
            headers = []
    if headers:
        refuse_unfinished(files)
        kinds = {suffix_of(data) for header in headers for data in data_files(header)} - {""}
        for file in files:
            if suffix_of(file) in kinds and not _header_of(file):
                raise ScanError(f"{file} has no ENVI header: supply it, or move the file away.")
    if not headers and (capture := path / "capture") in folders:
        return find_cubes(capture)  # As Specim's software saves a scan.
    return sorted(headers, key=_natural)


def find_header(path: Path) -> Path:
    """The header of the one cube that `path` stands for."""
    with readable(path):
        path.stat()
    headers = find_cubes(path)
    if not headers:
        raise ScanError(f"{path} has no ENVI header: give the cube's .hdr file.")
    if len(headers) > 1:
        raise ScanError(f"{path} holds {len(headers)} cubes: give the .hdr file of one.")
    return headers[0]


def cube_name(header: Path) -> str:
    """`scan` for both `scan.hdr` and `scan.bil.hdr`."""
    data = header.with_suffix("")
    return data.stem if suffix_of(data) in _DATA else data.name


def data_files(header: Path) -> list[Path]:
    """The files that could hold this header's data."""
    return [file for suffix in _DATA if (file := _beside(header, header.stem, suffix))]


@cached
def _references(folder: Path) -> tuple[dict[str, dict[str, list[Path]]], set[str]]:
    """The references by kind and by the cube that they are named after, and every header's name."""
    headers = _headers(entries(folder)[0])
    references: dict[str, dict[str, list[Path]]] = defaultdict(dict)
    for file in headers:
        if match := _REFERENCE.search(_key(file)):
            references[match[1] or match[2]].setdefault(_owner(file), []).append(file)
    return references, set(map(_key, headers))


def _owner(reference: Path) -> str:
    return _REFERENCE.sub("", _key(reference)).strip("_ .-")


def find_reference(header: Path, kind: str) -> Path | None:
    """The "white" or "dark" reference named after this cube, or after none, or the only one."""
    references, names = _references(header.parent)
    by_owner = references[kind]

    def named_after(*owners: str) -> list[Path]:
        files = (file for owner in owners for file in by_owner.get(owner, ()))
        return sorted(file for file in files if file.name != header.name)

    found = named_after(_key(header)) or named_after("") or named_after(*by_owner)
    remedy = f"say which to use, or name it {kind.upper()}REF_{cube_name(header)}"
    if len(found) > 1:
        raise ScanError(
            f"{header} lies beside {len(found)} {kind} references, such as {found[0].name} and "
            f"{found[1].name}: {remedy}."
        )
    if found and (owner := _owner(found[0])) in names and owner != _key(header):
        raise ScanError(
            f"{header} has no {kind} reference but {found[0].name}, another cube's: {remedy}."
        )
    return found[0] if found else None


def _key(header: Path) -> str:
    return cube_name(header).lower()


def _headers(files: Paths) -> list[Path]:
    return [file for file in files if suffix_of(file) == ".hdr"]


def _natural(header: Path) -> list[int | str]:
    parts = re.split(r"([0-9]+)", _key(header))
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _beside(path: Path, stem: str, suffix: str) -> Path | None:
    spellings = (path.parent / (stem + ending) for ending in (suffix, suffix.upper()))
    return next((file for file in spellings if file.is_file()), None)


def _header_of(path: Path) -> Path | None:
    if not path.is_file() or suffix_of(path) in FORMATS:
        return None
    if suffix_of(path) == ".hdr":
        return path
    shared = _beside(path, path.stem, ".hdr") if suffix_of(path) in _DATA else None
    return _beside(path, path.name, ".hdr") or shared
