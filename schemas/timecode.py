"""Counting frames by timecode (SMPTE 12M)."""

import re
from fractions import Fraction

ZERO = "00:00:00:00"
PATTERN = r"([0-9]{1,2})[:;.]([0-9]{2})[:;.]([0-9]{2})[:;.]([0-9]{2})"


def parse_timecode(typed: object) -> str:
    """A timecode in the usual spelling. A semicolon anywhere makes it drop-frame."""
    text = str(typed).strip()
    match = re.fullmatch(PATTERN, text)
    if not match or int(match[1]) > 23 or max(match[2], match[3]) > "59":
        raise ValueError(f"'{text[:40]}' is not a timecode: give one like 01:00:00:00.")
    return f"{int(match[1]):02}:{match[2]}:{match[3]}{';' if ';' in text else ':'}{match[4]}"


def skipped_numbers(rate: Fraction | int, drop: bool) -> int:
    """Drop-frame counting skips so many numbers at the start of each minute but every tenth."""
    return round(rate) // 15 if drop and round(rate) % 30 == 0 else 0


def _count(text: str, base: int, skipped: int) -> int:
    hours, minutes, seconds, frame = map(int, re.findall("[0-9]+", text))
    minutes += 60 * hours
    return (60 * minutes + seconds) * base + frame - skipped * (minutes - minutes // 10)


def _label(count: int, base: int, skipped: int, separator: str) -> str:
    tens, rest = divmod(count, 600 * base - 9 * skipped)
    count += skipped * (9 * tens + max(rest - skipped, 0) // (60 * base - skipped))
    seconds, frame = divmod(count, base)
    clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}{separator}{frame:02}"


def frames_a_day(rate: Fraction | int, drop: bool) -> int:
    return _count("24:00:00:00", round(rate), skipped_numbers(rate, drop))


def frames_since_midnight(timecode: str, rate: Fraction | int, drop: bool | None = None) -> int:
    """Raises ValueError if no frame has this timecode. Its semicolon is the default for `drop`."""
    text, base = parse_timecode(timecode), round(rate)
    skipped = skipped_numbers(rate, ";" in text if drop is None else drop)
    count = _count(text, base, skipped)
    if _label(count, base, skipped, text[8]) != text:
        counting = "drop-frame counting" if int(text[9:]) < base else f"{base} frames a second"
        raise ValueError(f"there is no timecode {text} in {counting}")
    return count


def timecode_after(text: str | None, frames: int, rate: Fraction | None) -> str | None:
    """The timecode so many frames later."""
    if not (rate and text and re.fullmatch(r"\d\d:\d\d:\d\d[:;]\d\d", text)) or rate > 99:
        return None
    base, skipped = round(rate), skipped_numbers(rate, ";" in text)
    return _label(_count(text, base, skipped) + frames, base, skipped, text[8])


class Timecode(int):
    """A frame that was typed as a timecode, until `Recipe.counted` gives it its number.

    Meanwhile timecodes sort among themselves, and lie past the end of any reel.
    """

    text: str

    @classmethod
    def of(cls, typed: object) -> Timecode:
        text = parse_timecode(typed)
        frame = cls("1" + re.sub("[:;]", "", text))
        frame.text = text
        return frame

    def __repr__(self) -> str:
        return self.text
