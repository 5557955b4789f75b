"""The settings of a training run, and their command-line flags."""

import argparse
from dataclasses import MISSING, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from oldfilm.errors import OldfilmError
from oldfilm.rtn.config import ABLATIONS, DETECTORS, SIZES, Config
from oldfilm.training.presets import ENHANCE_SHARES, PRESETS

_FROM_PRESET = "steps", "batch", "side", "rate"


def _setting(parse: Any, about: str, default: Any = MISSING) -> Any:
    """`parse` is a type, or the words to choose from."""
    how = {"type": parse} if callable(parse) else {"choices": list(parse)}
    return field(default=default, metadata=how | {"help": about})


@dataclass(frozen=True)
class Plan:
    footage: Path = _setting(Path, "a folder of clean clips and stills")
    out: Path = _setting(Path, "a folder for the checkpoint and weights; a run in it is resumed")
    outlines: Path | None = _setting(Path, "a JSON file of real defects' outlines", None)
    start: Path | None = _setting(Path, "weights to start from, which fix the network", None)
    steps: int = _setting(int, "the length of the schedule (default: the preset's)", None)
    minutes: float | None = _setting(float, "fit the schedule into this much training time", None)
    batch: int = _setting(int, "sequences in a step (default: the preset's)", None)
    frames: int = _setting(int, "frames in a sequence", 6)
    side: int = _setting(int, "pixels across a crop (default: the preset's)", None)
    rate: float = _setting(float, "the peak learning rate (default: the preset's)", None)
    checks: int = _setting(int, "held-out sequences to score at each checkpoint", 96)
    workers: int = _setting(int, "processes that make damage", 1)
    replay: int = _setting(int, "examples to keep on the GPU, and learn from repeatedly", 0)
    seed: int = _setting(int, "the seed of the damage and the first weights", 0)
    templates: Path | None = _setting(Path, "a folder of pictures of dirt and scratches", None)
    task: str = _setting(
        ("restore", "refine", "colourise", *DETECTORS),
        "refine adapts --start weights to 2K and 4K; blotches and scratches train a detector",
        "restore",
    )
    mode: str = _setting(ENHANCE_SHARES, "the mode that the network is to serve", "both")
    preset: str = _setting(PRESETS, "the losses, the optimiser and the schedule", "fidelity")
    size: str | None = _setting(SIZES, "the network (default: compact)", None)
    without: str | None = _setting(ABLATIONS, "leave out one part, as the paper does", None)
    flow: str | None = _setting(("dis", "raft"), "the flow estimator (default: dis)", None)
    vgg: str | None = _setting(
        str, "the perceptual loss's VGG, by Hugging Face name or folder (default: VGG19)", None
    )
    matcher: str | None = _setting(str, "for colourise: DINOv2, by name or folder", None)
    pool: int | None = _setting(int, "for colourise: sequences to match first (default: 400)", None)

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, choices = getattr(self, setting.name), setting.metadata.get("choices")
            if choices and value not in (*choices, setting.default):
                raise OldfilmError(f"'{value}' is no {setting.name}: give {' or '.join(choices)}.")
        for name in _FROM_PRESET:
            if getattr(self, name) is None:
                object.__setattr__(self, name, getattr(PRESETS[self.preset], name))

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        for setting in fields(Plan):
            if setting.default is MISSING:
                parser.add_argument(setting.name, **setting.metadata)
            else:
                flag = parser.add_argument(f"--{setting.name}", **setting.metadata)
                if setting.default is not None:
                    flag.default, flag.help = setting.default, f"{flag.help} (default: %(default)s)"

    @staticmethod
    def from_arguments(arguments: argparse.Namespace) -> "Plan":
        return Plan(**{setting.name: getattr(arguments, setting.name) for setting in fields(Plan)})

    @property
    def config(self) -> Config:
        """Of a network that starts from nothing."""
        return replace(
            SIZES[self.size or "compact"],
            without=[self.without] if self.without else [],
            raft=self.flow == "raft",
            lab=self.task == "colourise",
        )

    def check(self) -> None:
        counts = self.steps, self.batch, self.frames, self.checks, self.rate, self.minutes or 1
        unit = 16 if self.task == "refine" else 8
        if min(counts) <= 0 or min(self.seed, self.workers, self.replay, self.pool or 0) < 0:
            raise OldfilmError("Counts must be positive: check the flags.")
        if self.side < 32 or self.side % unit:
            raise OldfilmError(f"--side is {self.side}: give a multiple of {unit} from 32 up.")
        if self.start and (self.size or self.without or self.flow):
            raise OldfilmError("--start fixes the network: leave out --size, --without and --flow.")
        if self.task in DETECTORS and (
            self.size or self.without or self.flow or self.preset != "fidelity"
        ):
            raise OldfilmError("A detector has one size and one preset: leave those flags out.")
        if self.task == "refine" and not self.start:
            raise OldfilmError("Refining needs a trained network: give its weights as --start.")
        for path in (self.footage, self.outlines, self.templates, self.start):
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
