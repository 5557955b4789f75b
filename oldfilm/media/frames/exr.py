"""OpenEXR frames, through OpenImageIO. A frame is its file's data window."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from oldfilm.errors import OldfilmError, ScanError
from oldfilm.imaging.picture import Picture
from oldfilm.media import pixels
from oldfilm.media.header import (
    Header,
    Origin,
    check_dimensions,
    check_supported,
    cut_short,
    damaged,
    head_of,
    outline,
)
from oldfilm.media.timecode import keycode_text, timecode_text

DEPTHS = (16, 32)

_MAGIC = b"v/1\x01"
_TYPES = {16: "half", 32: "float"}
_NAMES = {1: ("Y",), 2: ("Y", "A"), 3: ("R", "G", "B"), 4: ("R", "G", "B", "A")}
_TIMECODE, _KEYCODE, _RATE = "smpte:TimeCode", "smpte:KeyCode", "FramesPerSecond"

# Only the older of OpenImageIO's two readers turns luminance and chroma into RGB.
oiio.attribute("openexr:core", 0)


def _name(path: Path) -> str:
    try:
        return str(path.absolute()).encode().decode()
    except UnicodeEncodeError as error:
        raise ScanError(f"{str(path)!a} is not a UTF-8 name: rename it.") from error


@contextmanager
def _opened(path: Path) -> Iterator[oiio.ImageInput]:
    # OpenImageIO would go on to try every other format that it knows.
    if head_of(path, 4)[0] != _MAGIC:
        raise damaged(path, "it does not start as an OpenEXR file does")
    image = oiio.ImageInput.open(_name(path))
    if image is None:
        oiio.geterror()  # Or it is printed on exit.
        raise damaged(path, "its header is cut short or does not decode as OpenEXR")
    try:
        yield image
    finally:
        image.geterror()
        image.close()


def _picture(path: Path, spec: oiio.ImageSpec) -> Picture:
    check_dimensions(path, spec.width, spec.height)
    names = tuple(spec.channelnames)
    if spec.get_int_attribute("oiio:subimages", 1) > 1:
        raise ScanError(f"{path} has several parts: save the picture as a file of its own.")
    check_supported(
        path,
        (spec.deep, "deep samples"),
        (len(names) > 1 and names != _NAMES.get(len(names)), f"the channels {', '.join(names)}"),
        (
            any(str(kind) not in _TYPES.values() for kind in (spec.format, *spec.channelformats)),
            "integer samples",
        ),
    )
    depth = 8 * spec.format.size()
    return pixels.picture_for((spec.height, spec.width, len(names)), depth, floating=True)


def check(path: Path) -> str:
    with _opened(path) as image:
        spec = image.spec()
        picture = _picture(path, spec)
        upwards = spec.get_string_attribute("openexr:lineOrder") == "decreasingY"
        last = spec.y if upwards else spec.y + spec.height - 1
        if not spec.tile_width and image.read_scanline(last, 0) is None:
            raise cut_short(path)
    return outline(picture)


def read(path: Path) -> tuple[np.ndarray, Header]:
    with _opened(path) as image:
        spec = oiio.ImageSpec(image.spec())
        picture = _picture(path, spec)
        array = image.read_image(spec.format)
    if array is None:
        raise damaged(path, "it is cut short or its picture does not decode")
    frames, seconds = spec.getattribute(_RATE, oiio.TypeRational) or (0, 0)
    rate = Fraction(frames, seconds) if frames > 0 and seconds > 0 else None
    timecode = spec.getattribute(_TIMECODE, oiio.TypeTimeCode)
    keycode = spec.getattribute(_KEYCODE, oiio.TypeKeyCode)
    aspect = spec.get_float_attribute("PixelAspectRatio", 1)
    header = Header(
        picture,
        rate,
        sample_aspect=Fraction(aspect).limit_denominator(1000).as_integer_ratio()
        if 0.1 < aspect < 10
        else None,
        timecode=timecode_text(timecode[0], rate) if timecode else None,
        keycode=keycode_text(*keycode[:5]) if keycode else None,
    )
    return array.reshape(picture.shape), header


def _new_spec(picture: Picture, stated: Header) -> oiio.ImageSpec:
    spec = oiio.ImageSpec(picture.width, picture.height, 0, _TYPES[picture.bit_depth])
    if stated.rate:
        rate = Fraction(stated.rate).limit_denominator(1_000_000)
        spec.attribute(_RATE, oiio.TypeRational, rate.as_integer_ratio())
    return spec


def write(path: Path, array: np.ndarray, picture: Picture, source: Origin) -> None:
    """Write ZIP scan lines, which lose nothing, with the source file's windows and attributes."""
    if isinstance(source, Path):
        with _opened(source) as image:
            spec = oiio.ImageSpec(image.spec())
    else:
        spec = _new_spec(picture, source or Header(picture))
    spec.set_format(_TYPES[picture.bit_depth])
    if spec.nchannels != picture.channels:
        spec.nchannels, spec.channelnames = picture.channels, _NAMES[picture.channels]
        spec.alpha_channel = picture.colours if picture.alpha else -1
    spec.tile_width = spec.tile_height = 0
    spec.erase_attribute("openexr:(luminancechroma|lineOrder|levelmode|chunkCount)|textureformat")
    spec.attribute("compression", "zip")
    output = oiio.ImageOutput.create("openexr")
    assert output is not None
    # OpenImageIO misreads a type that spells out its byte order, as those from a store do.
    array = array.view(array.dtype.type)
    if not (output.open(_name(path), spec) and output.write_image(array) and output.close()):
        cause = " ".join(output.geterror().split())
        raise OldfilmError(f"{path} cannot be written ({cause}): check the folder and its disk.")
