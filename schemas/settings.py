"""The types of settings, which accept values as people type them."""

import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PositiveInt,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)

from oldfilm.imaging.chroma import PICTURE_SUFFIXES
from oldfilm.schemas.timecode import Timecode, parse_timecode
from oldfilm.stages import settings as declared

_MOST_KEYS = 10_000
_POINT_WORD = r"(?:[0-9]{1,2}[:;]){3}[0-9]{2}|[^\s,;()\[\]]+"

word = BeforeValidator(lambda text: text.strip().lower() if isinstance(text, str) else text)
_one_word = BeforeValidator(lambda text: re.sub(r"[\s_-]", "", str(text).lower()))


def _anchored(path: Path, info: ValidationInfo) -> Path:
    """A whole path. Those in a recipe file start from its folder."""
    if re.match(r"[A-Za-z][A-Za-z0-9+]+:/", str(path)):
        raise ValueError("give a file on this machine or beside the recipe, not a URL")
    if re.search("[\\ud800-\\udfff]", str(path)):
        raise ValueError("its name is not UTF-8, so rename it")
    # Unlike pathlib, these raise neither on ~nobody nor on a loop of links.
    return Path(os.path.realpath((info.context or Path()) / os.path.expanduser(path)))  # noqa: PTH111


def _file_or_off(given: Any) -> Any:
    return "off" if isinstance(given, str) and given.strip().lower() == "off" else given


def _file_or_auto(given: Any) -> Any:
    is_auto = isinstance(given, str) and given.strip().lower() == "auto"
    return "auto" if is_auto else _file_or_off(given)


def _point(given: Any) -> Any:
    """A point, whose three numbers a flag or a form has in one line of text."""
    if isinstance(given, dict):
        named = {setting_name(key): value for key, value in given.items()}
        given = [named.get(name) for name in ("frame", "x", "y")] * (len(named) == 3)
    numbers = re.findall(_POINT_WORD, given) if isinstance(given, str) else given
    if isinstance(numbers, declared.Point):
        numbers = numbers.frame, numbers.x, numbers.y
    texts = [str(number) for number in numbers] if isinstance(numbers, list | tuple) else []
    if len(texts) == 3 and ":" in texts[0].replace(";", ":") and all(map(str.isdecimal, texts[1:])):
        return declared.Point(Timecode.of(texts[0]), *map(int, texts[1:]))
    if len(texts) != 3 or not all(map(str.isdecimal, texts)):
        raise ValueError("give a list of points, each a frame, x and y in whole numbers from 0")
    return declared.Point(*map(int, texts))


def _point_data(point: declared.Point) -> dict[str, int | str]:
    return {"frame": getattr(point.frame, "text", point.frame), "x": point.x, "y": point.y}


def _listed(given: Any) -> Any:
    """A list, for which one value can stand, or off for an empty one."""
    if isinstance(given, str | os.PathLike | dict):
        given = [given]
    return (
        () if isinstance(given, list | tuple) and [*map(_file_or_off, given)] == ["off"] else given
    )


def _pictures(paths: tuple[Path, ...]) -> tuple[Path, ...]:
    """These pictures, with each folder replaced by the pictures in it."""
    found: list[Path] = []
    for path in paths:
        inside = (p for p in sorted(path.glob("[!.]*")) if p.suffix.lower() in PICTURE_SUFFIXES)
        found += list(inside) or [path]
    if len(found) > _MOST_KEYS:
        raise ValueError(f"there are over {_MOST_KEYS} pictures")
    return tuple(dict.fromkeys(found))


def _area(given: Any) -> Any:
    """A word, or four numbers, which a flag or a form has in one line of text."""
    area = given.strip().lower() if isinstance(given, str) else given
    if area in ("auto", "whole"):
        return area
    numbers = re.findall(r"[^\s,;()\[\]]+", area) if isinstance(area, str) else area
    texts = [str(number) for number in numbers] if isinstance(numbers, list | tuple) else []
    if len(texts) != 4 or not all(map(str.isdecimal, texts)) or 0 in map(int, texts[2:]):
        raise ValueError("give auto, whole, or left, top, width and height in whole pixels")
    return texts


def _name_or_folder(name: str, info: ValidationInfo) -> str:
    folder = _anchored(Path(name.strip()), info)
    return str(folder) if folder.is_dir() else name.strip()


def _frame(given: Any, as_number: ValidatorFunctionWrapHandler) -> int:
    if isinstance(given, Timecode) or (isinstance(given, str) and re.search("[:;]", given)):
        return Timecode.of(given)
    return as_number(given)


def _frame_from(least: int) -> tuple[Any, ...]:
    number = {"type": "integer", "minimum": least, "title": "Frame number"}
    return (
        Field(ge=least),
        WrapValidator(_frame),
        PlainSerializer(lambda frame: getattr(frame, "text", frame)),
        WithJsonSchema({"anyOf": [number, {"type": "string", "title": "Timecode"}]}),
    )


_as_set = BeforeValidator(_listed), AfterValidator(lambda items: tuple(sorted(set(items))))

File = Annotated[Path, AfterValidator(_anchored)]
Box = tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt]
Start = Annotated[int, *_frame_from(0)]
"""A frame's number, or its timecode. `Recipe.counted` numbers any field named `start` or `stop`."""
Stop = Annotated[int, *_frame_from(1)]
Frames = Annotated[tuple[Stop, ...], *_as_set]
TimecodeText = Annotated[str, BeforeValidator(parse_timecode)]
FileOrOff = Annotated[
    Literal["off"] | File, Field(union_mode="left_to_right"), BeforeValidator(_file_or_off)
]
Area = Annotated[Literal["auto", "whole"] | Box, BeforeValidator(_area)]
Deliverables = Annotated[
    tuple[Annotated[Literal["prores", "prores4444", "dpx", "tiff"], _one_word], ...], *_as_set
]

_Point = Annotated[declared.Point, BeforeValidator(_point), PlainSerializer(_point_data)]
_READERS: dict[Any, Any] = {
    declared.File: File | None,
    declared.FileOrOff: FileOrOff,
    declared.FileOrAuto: Annotated[
        Literal["off", "auto"] | File,
        Field(union_mode="left_to_right"),
        BeforeValidator(_file_or_auto),
    ],
    declared.Points: Annotated[tuple[_Point, ...], *_as_set],
    declared.Pictures: Annotated[
        tuple[File, ...], BeforeValidator(_listed), AfterValidator(_pictures)
    ],
    declared.Model: Annotated[str, AfterValidator(_name_or_folder)],
}


def type_of(setting: declared.Setting) -> Any:
    """The type that reads a stage's setting."""
    if get_origin(setting.type) is Literal:
        return Annotated[setting.type, word]
    if setting.type is bool:
        return Annotated[bool, word]
    bounded = Annotated[setting.type, Field(ge=setting.least, le=setting.most)]  # type: ignore[name-defined]
    return _READERS.get(setting.type, bounded)


def setting_name(typed: object) -> str:
    name = str(typed).strip().lower().replace("-", "_").replace(" ", "_")
    # As the flag has it. A field named `keys` would make a model pass for a mapping.
    return {"key": "key_frames", "keys": "key_frames", "organization": "organisation"}.get(
        name, name
    )


class Settings(BaseModel):
    """A group of settings, which refuses a name that it lacks and suggests the nearest."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    if TYPE_CHECKING:  # The stages add fields.

        def __getattr__(self, name: str) -> Any: ...

    @model_validator(mode="before")
    @classmethod
    def _read_names(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        settings = {setting_name(key): value for key, value in given.items()}
        for key in settings.keys() - cls.model_fields.keys():
            known = {name: name for name in cls.model_fields}
            for group, field in cls.model_fields.items():
                if isinstance(field.default, Settings):
                    known |= {name: f"{name}' under '{group}" for name, _ in field.default}
            nearest = known[get_close_matches(key, known, 1, 0)[0]]
            raise ValueError(f"'{key}' is not a setting here; the nearest is '{nearest}'")
        # A blank puts a setting back to its default.
        blank = [key for key, value in settings.items() if value in ("", "null", "~")]
        return settings | {key: cls.model_fields[key].default for key in blank}
