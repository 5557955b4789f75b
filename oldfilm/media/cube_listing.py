"""Which files make up a cube, its references or a folder of cubes, going by their names alone."""

import re
from pathlib import Path

from oldfilm.errors import ScanError
from oldfilm.media.header import readable
from oldfilm.media.listing import entries, refuse_unfinished, suffix_of
from oldfilm.media.sequence import FORMATS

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


def find_reference(header: Path, kind: str) -> Path | None:
    """The "white" or "dark" reference named after this cube, or after none, or the only one."""
    headers, owners = _headers(entries(header.parent)[0]), {}
    for file in headers:
        match = _REFERENCE.search(_key(file))
        if match and kind in match.groups() and file.name != header.name:
            owners[file] = _REFERENCE.sub("", _key(file)).strip("_ .-")
    found = (
        [file for file, owner in owners.items() if owner == _key(header)]
        or [file for file, owner in owners.items() if not owner]
        or list(owners)
    )
    remedy = f"say which to use, or name it {kind.upper()}REF_{cube_name(header)}"
    if len(found) > 1:
        raise ScanError(
            f"{header} lies beside {len(found)} {kind} references, such as {found[0].name} and "
            f"{found[1].name}: {remedy}."
        )
    if found and owners[found[0]] in set(map(_key, headers)) - {_key(header)}:
        raise ScanError(
            f"{header} has no {kind} reference but {found[0].name}, another cube's: {remedy}."
        )
    return found[0] if found else None


def _key(header: Path) -> str:
    return cube_name(header).lower()


def _headers(files: list[Path]) -> list[Path]:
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
