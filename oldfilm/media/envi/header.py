"""The text of an ENVI header, and what it states.

`spectral`'s own parser decodes in the machine's locale, stops at a byte-order mark and drops a
list that ends in a comma. So the fields are split and checked here before it is given them.
"""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from spectral.io import envi

from oldfilm.errors import ScanError
from oldfilm.media.header import check_dimensions, file_size, readable

MAX_BANDS = 4096
MAX_ROW_VALUES = 2**24
MAX_HEADER_BYTES = 2**22

AXES = {"bip": (0, 1, 2), "bil": (0, 2, 1), "bsq": (2, 0, 1)}
"""The order in which each interleave stores (y, x, band)."""

_NANOMETRES = re.compile(r"nm|nanomet(er|re)s?")
_MICROMETRES = re.compile(r"[u\u00b5\u03bc]m|microns?|micromet(er|re)s?")


class Fields:
    """A header's values by lower-case key. Only those asked for are checked."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._values: dict[str, set[str]] = defaultdict(set)
        if file_size(path) > MAX_HEADER_BYTES:
            raise self.fault(
                f"is past the limit of {MAX_HEADER_BYTES >> 20} MiB for an ENVI header",
                "give the cube's text header",
            )
        with readable(path):
            text = path.read_text(encoding="utf-8-sig", errors="replace")
        stripped = (line.strip() for line in text.split("\n"))
        # Comments go, unless one is really the last line of a description.
        lines = (line for line in stripped if line and (line[0] not in ";#" or "}" in line))
        if not next(lines, "").upper().startswith("ENVI"):
            raise self.fault(
                "is not an ENVI header, which is UTF-8 text that starts with 'ENVI'",
                "save it as such, or export the cube in ENVI format",
            )
        for line in lines:
            if not (field := re.match(r"([^=:]+)[=:]\s*(.*)", line)):
                continue
            key, parts = " ".join(field[1].lower().replace("_", " ").split()), [field[2]]
            depth = _depth(field[2]) if field[2].startswith("{") else 0
            while depth > 0:
                if not (more := next(lines, "")):
                    raise self.fault(f"never closes the braces of {key[:40]!r}", "add the '}'")
                parts.append(more)
                depth += _depth(more)
            value = " ".join(" ".join(parts).partition(" ;")[0].split())
            self._values[key].add(value.strip("{}[]\"' "))

    def fault(self, cause: str, remedy: str = "correct the header") -> ScanError:
        return ScanError(f"{self.path} {cause}: {remedy}.")

    def text(self, key: str) -> str:
        """A field's value in lower case, which is empty if the field is absent."""
        values = {value.lower() for value in self._values.get(key, ())}
        if any("\ufffd" in value for value in values):
            raise self.fault(
                f"has '{key}' in another encoding than UTF-8, such as Windows-1252",
                "save it as UTF-8",
            )
        if len(values) > 1:
            raise self.fault(f"gives '{key}' different values", "keep one of the lines")
        return next(iter(values), "")

    def whole(self, key: str, default: int | None = None) -> int:
        if not (value := self.text(key)):
            if default is None:
                raise self.fault(f"states no '{key}'", "add that line, or export the cube again")
            return default
        if not (digits := re.fullmatch(r"\+?([0-9]{1,18})(\.0{1,2})?", value)):
            raise self.fault(f"gives '{key}' as {value[:40]!r}", "write it in plain digits")
        return int(digits[1])

    def numbers(self, key: str, count: int, *, finite: bool = True) -> tuple[float, ...]:
        """Exactly `count` numbers, or none if absent."""
        numbers = []
        for word in self.text(key).replace(",", " ").split():
            try:
                numbers.append(float(word))
                if finite and not math.isfinite(numbers[-1]):
                    raise ValueError(word)
            except ValueError:
                raise self.fault(
                    f"has {word[:40]!r} in '{key}'",
                    "write plain numbers with decimal points, and commas between them",
                ) from None
        if numbers and len(numbers) != count:
            hint = ", with decimal points and not decimal commas" if len(numbers) > count else ""
            if count == 1:
                raise self.fault(f"has {len(numbers)} values in '{key}'", f"give one{hint}")
            raise self.fault(
                f"has {len(numbers)} values in '{key}' for {count} bands",
                f"give one for each band{hint}",
            )
        return tuple(numbers)

    def number(self, key: str, *, finite: bool = True) -> float | None:
        return next(iter(self.numbers(key, 1, finite=finite)), None)


def _depth(line: str) -> int:
    return line.count("{") - line.count("}")


@dataclass(frozen=True)
class Layout:
    """Where each value lies in the data file."""

    shape: tuple[int, int, int]
    """(y, x, band)"""
    dtype: np.dtype
    interleave: str
    offset: int

    @property
    def file_size(self) -> int:
        return self.offset + math.prod(self.shape) * self.dtype.itemsize


@dataclass(frozen=True)
class Coding:
    """What a stored value means: `(value * gain + offset) / scale`, bands in the file's order."""

    gains: tuple[float, ...]
    offsets: tuple[float, ...]
    scale: float
    ignore: float | None
    ceiling: float | None
    """The count at which the sensor saturates."""


def check_shape(path: Path, shape: tuple[int, int, int]) -> None:
    height, width, bands = shape
    check_dimensions(path, width, height)
    if not 1 <= bands <= MAX_BANDS or width * bands > MAX_ROW_VALUES:
        raise ScanError(
            f"{path} states {bands} bands of {width} columns, outside the limits of 1 to "
            f"{MAX_BANDS} bands and {MAX_ROW_VALUES} values a row: check the header, or bin a copy."
        )


def read_layout(fields: Fields) -> Layout:
    """Little-endian where no byte order is stated, which the caller must check."""
    kind = fields.text("file type")
    if kind not in ("", "envi", "envi standard", "other"):
        raise fields.fault(
            f"has the file type {kind[:40]!r}, not an image cube",
            "give the scan itself, saved as ENVI Standard",
        )
    if fields.whole("file compression", 0):
        raise fields.fault(
            "has gzip-compressed data", "unpack it and remove the 'file compression' line"
        )
    if any(re.search("[1-9]", fields.text(f"{k} frame offsets")) for k in ("major", "minor")):
        raise fields.fault("has frame offsets in its data", "export the cube without them")
    stated = {key: fields.whole(key) for key in ("lines", "samples", "bands", "data type")}
    stated |= {key: fields.whole(key, 0) for key in ("header offset", "byte order")}
    if np.dtype(envi.envi_to_dtype.get(str(stated["data type"]), complex)).kind == "c":
        raise fields.fault(
            f"has data type {stated['data type']}, which is not one of ENVI's real types",
            "export the cube as integers or floats",
        )
    if stated["byte order"] > 1:
        raise fields.fault(
            f"has byte order {stated['byte order']}", "write 0 for little-endian or 1 for big"
        )
    if (interleave := fields.text("interleave")) not in AXES:
        cause = f"has the unknown interleave {interleave[:40]!r}"
        raise fields.fault(
            cause if interleave else "states no 'interleave'", "state bil, bip or bsq"
        )
    found = envi.gen_params(stated)
    shape = found.nrows, found.ncols, found.nbands
    check_shape(fields.path, shape)
    return Layout(shape, np.dtype(found.dtype), interleave, found.offset)


def read_coding(fields: Fields, layout: Layout) -> Coding:
    bands = layout.shape[2]
    scale = fields.number("reflectance scale factor")
    if scale is not None and scale <= 0:
        raise fields.fault(f"has a reflectance scale factor of {scale:g}", "make it positive")
    # The plain gains lead to radiance in a file that has both kinds.
    kind = "data reflectance" if fields.text("data reflectance gain values") else "data"
    ceilings = [fields.number("ceiling")]
    if layout.dtype.kind != "f":
        depth = min(fields.whole("bit depth", 0), 64)
        ceilings += [np.iinfo(layout.dtype).max, 2**depth - 1]
    return Coding(
        gains=fields.numbers(f"{kind} gain values", bands),
        offsets=fields.numbers(f"{kind} offset values", bands),
        scale=scale if scale and kind == "data" else 1.0,
        ignore=fields.number("data ignore value", finite=False),
        ceiling=min(filter(None, ceilings), default=None),
    )


def read_wavelengths(fields: Fields, bands: int) -> np.ndarray:
    """The band centres in nm, in the file's order."""
    key = "wavelength" if fields.text("wavelength") else "wavelengths"
    stated = np.array(fields.numbers(key, bands))
    if not stated.size:
        raise fields.fault("states no wavelengths", "add 'wavelength = {...}', one for each band")
    span = f"wavelengths from {stated.min():g} to {stated.max():g}"
    unit = fields.text("wavelength units")
    if unit in ("", "unknown"):
        unit = _implied_unit(stated)
        if not unit or "wavenumber" in fields.text("z plot titles"):
            raise fields.fault(
                f"has {span} in no clear unit",
                "give them in nm and add 'wavelength units = nm'",
            )
    if not _NANOMETRES.fullmatch(unit) and not _MICROMETRES.fullmatch(unit):
        raise fields.fault(f"has wavelengths in {unit[:40]!r}", "give them in nm or micrometers")
    nm = stated if _NANOMETRES.fullmatch(unit) else np.round(stated * 1000, 9)
    if nm.min() < 100 or nm.max() > 20000:
        raise fields.fault(
            f"has {span} {unit}, outside 100 to 20000 nm", "correct them or their unit"
        )
    distinct, counts = np.unique(nm, return_counts=True)
    if counts.max() > 1:
        raise fields.fault(
            f"has {counts.max()} bands at {distinct[counts.argmax()]:g} nm",
            "give each band its own wavelength",
        )
    return nm


def _implied_unit(stated: np.ndarray) -> str:
    if np.array_equal(stated, np.arange(len(stated)) + 1):
        return ""  # Band numbers.
    # Further out, the numbers could as well be wavenumbers or angstroms.
    for unit, values in (("nm", stated), ("um", stated * 1000)):
        if values.min() >= 200 and values.max() <= 3000:
            return unit
    return ""
