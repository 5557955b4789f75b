"""How a stage declares a setting, from which the recipe key, the flag and the form field follow."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, NewType

# A setting of one of these four types names files, which are hashed, sent to workers and packaged.
File = Path | None
FileOrOff = Path | Literal["off"]
FileOrAuto = Path | Literal["off", "auto"]
Pictures = tuple[Path, ...]
Model = NewType("Model", str)
"""A pretrained model, by its Hugging Face name or its folder. It is sent to workers."""


@dataclass(frozen=True, order=True)
class Point:
    """A place in a frame, in the scan's pixels. All are counted from 0."""

    frame: int
    x: int
    y: int


Points = tuple[Point, ...]


class Setting(NamedTuple):
    name: str
    type: Any
    default: Any
    about: str
    by_range: bool
    flag: str
    folder: str
    least: float | None
    most: float | None

    @property
    def names_files(self) -> bool:
        return self.type in (File, FileOrOff, FileOrAuto, Pictures)

    @property
    def off_flags(self) -> tuple[str, ...]:
        """The words of a command that switch it off."""
        return (self.flag.replace("--", "--no-"),) if self.type is bool else (self.flag, "off")


def setting[T](
    default: T,
    about: str,
    *,
    by_range: bool = False,
    flag: str = "",
    folder: str = "",
    least: float | None = None,
    most: float | None = None,
) -> T:
    """A field of a stage that users can set.

    With `by_range`, a range of frames can have a value of its own. `flag`, and the package's
    `folder` for its files, take the setting's name unless they are given.
    """
    declared = Setting("", None, default, about, by_range, flag, folder, least, most)
    return field(default=default, metadata={"setting": declared})


def files_in(value: object) -> list[Path]:
    """The files that a setting's value names."""
    return [v for v in (value if isinstance(value, tuple) else [value]) if isinstance(v, Path)]
