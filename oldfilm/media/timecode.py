"""Timecode (SMPTE 12M) and keycode (SMPTE 254), between headers and text."""

import re
from fractions import Fraction

_DROP_FRAME = 0x40
_TIMECODE = re.compile(r"(\d\d):(\d\d):(\d\d)([:;])(\d\d)")
_KEYCODE = re.compile(r"(\d\d) (\d\d) (\d{6}) (\d{4})\+(\d\d)")


def timecode_text(word: int, rate: Fraction | float | None) -> str | None:
    """`10:00:00:00`, with `;` before drop-frame numbers, from binary-coded decimal."""
    # Up to 30 frames a second, two bits of the frame number are flags.
    flagged = (rate or 0) <= 30
    digits = f"{word & (0x3F7F7F3F if flagged else 0x3F7F7FFF):08x}"
    hours, minutes, seconds, frames = re.findall("..", digits)
    if not digits.isdigit() or hours > "23" or max(minutes, seconds) > "59":
        return None
    return f"{hours}:{minutes}:{seconds}{';' if flagged and word & _DROP_FRAME else ':'}{frames}"


def timecode_word(text: str | None) -> int | None:
    if not (match := _TIMECODE.fullmatch(text or "")):
        return None
    return int("".join(match.group(1, 2, 3, 5)), 16) | _DROP_FRAME * (match[4] == ";")


def keycode_text(maker: int, stock: int, prefix: int, count: int, perforations: int) -> str | None:
    """`02 17 123456 7890+12`, or None for the zeros and all-ones of a header that states none."""
    text = f"{maker:02} {stock:02} {prefix:06} {count:04}+{perforations:02}"
    return text if (prefix or count) and _KEYCODE.fullmatch(text) else None


def keycode_numbers(text: str | None) -> tuple[int, ...] | None:
    """The arguments of `keycode_text`."""
    match = _KEYCODE.fullmatch(text or "")
    return tuple(map(int, match.groups())) if match else None
