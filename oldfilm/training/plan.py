"""The settings of a training run, and their command-line flags."""

import argparse
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any

from oldfilm.errors import OldfilmError


def _setting(parse: type, about: str, default: Any = MISSING) -> Any:
    return field(default=default, metadata={"type": parse, "help": about})


@dataclass(frozen=True)
class Plan:
    footage: Path = _setting(Path, "a folder of clean clips and stills")
    out: Path = _setting(Path, "a folder for the checkpoint and weights; a run in it is resumed")
    outlines: Path | None = _setting(Path, "a JSON file of real defects' outlines", None)
    start: Path | None = _setting(Path, "weights to start from", None)
    steps: int = _setting(int, "the length of the schedule", 30_000)
    minutes: float | None = _setting(float, "fit the schedule into this much training time", None)
    batch: int = _setting(int, "sequences in a step", 12)
    frames: int = _setting(int, "frames in a sequence", 6)
    side: int = _setting(int, "pixels across a crop; a multiple of 8", 160)
    rate: float = _setting(float, "the peak learning rate", 2e-3)
    checks: int = _setting(int, "held-out sequences to score at each checkpoint", 96)
    workers: int = _setting(int, "processes that make damage", 1)
    seed: int = _setting(int, "the seed of the damage and the first weights", 0)

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        for setting in fields(Plan):
            parse, about = setting.metadata["type"], setting.metadata["help"]
            if setting.default is MISSING:
                parser.add_argument(setting.name, type=parse, help=about)
            else:
                about += "" if setting.default is None else " (default: %(default)s)"
                parser.add_argument(
                    f"--{setting.name}", type=parse, default=setting.default, help=about
                )

    @staticmethod
    def from_arguments(arguments: argparse.Namespace) -> "Plan":
        return Plan(**{setting.name: getattr(arguments, setting.name) for setting in fields(Plan)})

    def check(self) -> None:
        counts = self.steps, self.batch, self.frames, self.checks, self.rate, self.minutes or 1
        if min(counts) <= 0 or min(self.seed, self.workers) < 0 or self.side < 32 or self.side % 8:
            raise OldfilmError("Counts must be positive, and --side a multiple of 8 from 32 up.")
        for path in (self.footage, self.outlines, self.start):
            if path and not path.exists():
                raise OldfilmError(f"There is nothing at {path}: check the path.")

    def command(self) -> str:
        """The command that repeats this run. Paths are cut to their names."""
        words = ["oldfilm train"]
        for setting in fields(self):
            value = getattr(self, setting.name)
            if value is not None:
                flag = "" if setting.default is MISSING else f"--{setting.name} "
                words.append(f"{flag}{value.name if isinstance(value, Path) else value}")
        return " ".join(words)
