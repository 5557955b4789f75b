"""Simulated reels of colour film: printed on made-up dyes, faded, and scanned well or badly.

`python -m oldfilm.training.faded_reels FOOTAGE WEIGHTS` trains the networks that unfade with no
reference. The ranges are wide guesses, and measure no stock. Arrays are planar, `(3, n)`.
"""

import argparse
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from safetensors.numpy import save_file

from oldfilm.codebook.colour_statistics import HEIGHT, WIDTH
from oldfilm.codebook.stock_network import GROUP
from oldfilm.codebook.stock_training import Reel, Shot, train
from oldfilm.imaging.chroma import is_full_colour
from oldfilm.imaging.colour import luma, shrink
from oldfilm.training.footage import Footage

_NM = np.linspace(410, 690, 15, dtype=np.float32)
_ZOOMS = 1, 1, 1.1, 1.25, 1.5, 2
_ACROSS = np.indices((HEIGHT, WIDTH)).reshape(2, -1) / np.array([[HEIGHT], [WIDTH]]) * 2 - 1
_UNEVENNESS = np.vstack([_ACROSS, _ACROSS**2 - 1 / 3, _ACROSS.prod(0)]).astype(np.float32)
_COLOURS = 96
_LIGHTS = np.array(
    [[0, -0.8, -1.7], [0, -1.6, -1.9], [-1.3, -0.6, 0], [0, -0.3, -0.9], [-1, 0, -0.3]]
)
"""Logarithms of the light of a fire, a red lamp, night, tungsten and water."""

Scene = list[np.ndarray]
"""Pictures of one thing, at several times and sizes, as 8-bit RGB."""


@dataclass(frozen=True)
class Scenes:
    every: list[Scene]
    ordinary: list[Scene]
    """Each as often as old film shows its like."""


def _column(values: object) -> np.ndarray:
    return np.asarray(values, np.float32).reshape(-1, 1)


def _normal(rng: Generator, spread: float, count: int = 3) -> np.ndarray:
    return _column(rng.normal(0, spread, count))


def _light(rgb: np.ndarray) -> np.ndarray:
    return np.where(rgb > 0.04, np.exp(2.4 * np.log((rgb.clip(0) + 0.055) / 1.055)), rgb / 12.92)


def _shown(light: np.ndarray) -> np.ndarray:
    curved = 1.055 * np.exp(np.log(light.clip(1e-4)) / 2.4) - 0.055
    return np.where(light > 0.0031, curved, 12.92 * light).clip(0, 1)


def _saturated(values: np.ndarray, saturation: float) -> np.ndarray:
    return (saturation * np.eye(3) + (1 - saturation) / 3).astype(np.float32) @ values


@dataclass(frozen=True)
class Stock:
    """Three dyes and a scanner's sensitivities, over `_NM`, and how they are printed."""

    dyes: np.ndarray
    sensors: np.ndarray
    base: np.ndarray
    black: np.ndarray
    contrast: np.ndarray
    saturation: float

    @staticmethod
    def random(rng: Generator) -> "Stock":
        apart = _NM - _column([655, 540, 445]) - _normal(rng, 7)
        widths = np.where(apart < 0, _column([58, 42, 38]), _column([55, 34, 36]))
        dyes = np.exp(-0.5 * (apart / widths / np.exp(_normal(rng, 0.12))) ** 2)
        dyes += _column(rng.uniform(0, [0.25, 0.25, 0])) * np.exp(-0.5 * ((_NM - 420) / 45) ** 2)
        dyes += _column(rng.uniform(0.005, 0.06, 3))
        # From a film scanner's narrow bands to the eye's, whose overlap a matrix must undo.
        broad = float(rng.uniform(0, 1.5) ** 0.5)
        peaks = _column([650, 540, 450]) - min(broad, 1) * _column([48, -3, -3]) + _normal(rng, 5)
        sensors = np.exp(-0.5 * ((_NM - peaks) / (12 + 18 * broad)) ** 2)
        sensors /= sensors.sum(1, keepdims=True)
        return Stock(
            dyes.T,
            _saturated(sensors, 1 + broad * rng.uniform(0, 0.3)),
            rng.uniform(0, 0.2) + _normal(rng, 0.025),
            float(np.exp(rng.uniform(-7, -4.1))) * np.exp(_normal(rng, 0.13)),
            float(rng.uniform(0.88, 1.1)) * np.exp(_normal(rng, 0.015)),
            rng.uniform(0.85, 1.12),
        )

    def printed(self, light: np.ndarray) -> np.ndarray:
        """The amounts of dye that show this light, as nearly as they can."""
        density = -np.log(self.black + (1 - self.black) * light.clip(0, 1))
        wanted = _saturated(self.contrast * density, self.saturation)
        unmixing = np.linalg.inv(self.sensors @ self.dyes)
        amounts = (unmixing @ wanted).clip(0)
        got = -np.log((self.sensors @ np.exp(-self.dyes @ amounts)).clip(5e-4))
        return (amounts + unmixing @ (wanted - got).clip(-0.6, 0.6)).clip(0, 9)

    def seen(self, amounts: np.ndarray, stain: np.ndarray | float = 0) -> np.ndarray:
        return self.sensors @ np.exp(-self.dyes @ amounts - stain) * np.exp(-self.base.clip(0))


@dataclass(frozen=True)
class Ageing:
    lost: np.ndarray
    """The share that is gone of cyan, magenta and yellow."""
    toe: np.ndarray
    """Above 0, thin dye has faded more than dense dye, as it does in light."""
    stain: np.ndarray
    highlights: float
    """How much of the stain is from unused coupler, and so lies where the dye is thin."""
    unevenness: np.ndarray

    @staticmethod
    def random(rng: Generator) -> "Ageing":
        worst = rng.uniform(0.06, 0.96) if rng.random() < 0.85 else rng.uniform(0, 0.25)
        lost = worst * np.array([1, rng.uniform(0, 0.75) ** 1.5, rng.uniform(0, 0.95)])
        if (
            rng.random() < 0.2
        ):  # A print whose cyan has all but gone, and its magenta hardly at all.
            lost = rng.uniform([0.7, 0, 0.1], [0.97, 0.25, 0.75])
        elif rng.random() < 0.5:
            lost = rng.permutation(worst * 0.8 * np.array([1, *rng.uniform(0, 1, 2) ** 1.3]))
        stain = np.exp((410 - _NM) / rng.uniform(35, 190)) * 1.3 * rng.random() ** 2.5
        if rng.random() < 0.2:  # A veil of any colour.
            stain = np.interp(_NM, [450, 540, 630], rng.uniform(0, 0.9, 3)) * rng.random()
        toe = rng.uniform(-0.15, 0.4) * rng.random() + _normal(rng, 0.04)
        unevenness = _normal(rng, 0.09 * rng.random(), len(_UNEVENNESS))
        return Ageing(_column(lost), toe, _column(stain), rng.random() ** 3, unevenness)

    def seen(self, stock: Stock, amounts: np.ndarray, strength: float) -> np.ndarray:
        field = (strength * (1 + self.unevenness.T @ _UNEVENNESS)).clip(0.05)
        thin = np.exp(-amounts / 1.5)
        kept = np.exp(np.log(1 - self.lost) * field * (1 + self.toe * (2 * thin - 0.7)))
        stain = self.stain * (field * (1 - self.highlights * (1 - thin[1])))
        return stock.seen(amounts * kept, stain)


def _crop(scenes: list[Scene], rng: Generator) -> np.ndarray:
    scene = scenes[rng.integers(len(scenes))]
    picture = scene[rng.integers(len(scene))]
    y, x = (rng.integers(n - m + 1) for n, m in zip(picture.shape, (HEIGHT, WIDTH), strict=False))
    crop = picture[y : y + HEIGHT, x : x + WIDTH]
    return crop[:: 1 if rng.random() < 0.85 else -1, :: 1 if rng.random() < 0.5 else -1]


def _scene(scenes: list[Scene], rng: Generator, graded: float, unusual: float) -> np.ndarray:
    """The light of a random scene. By these chances it is graded, and lit in a colour or dark."""
    rgb = _crop(scenes, rng).reshape(-1, 3).T
    if rng.random() < 0.3:  # Parts of two, so that no scene is learned by heart.
        part = rng.uniform(0, 0.6) < _normal(rng, 1, 2).T @ _ACROSS
        rgb = np.where(part, _crop(scenes, rng).reshape(-1, 3).T, rgb)
    rgb = np.ascontiguousarray(rgb) / np.float32(255)
    rgb = _saturated(rgb, rng.uniform(0.8, 1.2)).clip(1e-4, 1)
    light = _light(np.exp(np.log(rgb) * float(np.exp(rng.normal(0, 0.12)))))
    light *= np.exp(
        _normal(rng, 0.03) + rng.normal(0, 0.12) + rng.normal(0, 0.04) * _column([1, 0, -1])
    )
    if rng.random() < graded:  # For its highlights to be bright and white.
        white = np.sort(light[:, ::3])[:, -8:-7] + 0.02
        light *= (white.mean() / white) ** rng.uniform(0.2, 0.9)
        light *= (1.05 / white.mean()) ** rng.uniform(0.4, 1)
    if rng.random() < unusual:
        lamp = _column(_LIGHTS[rng.integers(len(_LIGHTS))]) * rng.uniform(0.4, 1.3)
        lamp += _normal(rng, 0.1) - rng.uniform(-0.2, 0.3)
        # Lamps and glints stay nearly white.
        light *= np.exp(lamp * (1 - rng.random() ** 0.3 * light.mean(0).clip(0, 1) ** 3))
    elif rng.random() < unusual:
        light = np.exp(np.log(light.clip(1e-6)) * rng.uniform(1.2, 2)) * rng.uniform(0.5, 1)
    return light


def _tinted(light: np.ndarray, rng: Generator) -> np.ndarray:
    """A silver picture, perhaps toned, on a base that is perhaps tinted, and not quite evenly."""
    density = -np.log(light.mean(0, keepdims=True).clip(0, 1) + np.exp(rng.uniform(-6.5, -4)))
    tone = np.exp(_normal(rng, 0.25 * rng.random() ** 2))
    tint = _column(rng.uniform(0, 2, 3)) * (rng.random() < 0.7) * rng.random()
    field = 1 + _normal(rng, 0.06 * rng.random(), len(_UNEVENNESS)).T @ _UNEVENNESS
    return np.exp(-density * tone - (tint - tint.min() * 0.8) * field)


def _scanned(lights: list[np.ndarray], rng: Generator) -> list[np.ndarray]:
    """Faded film, as a calibrated scanner shows it, or one that was set by eye or by itself."""
    if rng.random() < 0.4:
        return [_shown(light) for light in lights]
    some = np.sort(np.hstack([light[:, ::7] for light in lights]))
    black, white = some[:, 2:3].clip(0), some[:, -3:-2].clip(1e-3)
    balance = (white.max() / white) ** (rng.random() * (rng.random() < 0.5))
    warmth = rng.normal(0, 0.4) * (rng.random() < 0.2)
    balance *= np.exp(_normal(rng, 0.08) + warmth * _column([1, 0, -1]))
    exposure = rng.uniform(0.6, 1.2) if rng.random() < 0.7 else np.exp(rng.uniform(-2, 0.9))
    gain = balance * float(exposure / (white * balance).max() ** rng.uniform(0.4, 1))
    # Flare lifts the shadows, and a black point that is set too high cuts into them.
    lift = _column(0.01 * rng.random() ** 3)
    if rng.random() < 0.55:
        each = rng.random() ** 2 * (rng.random() < 0.6)
        darkest = each * black * gain + (1 - each) * (black * gain).min()
        lift = float(rng.uniform(-1.3, -0.2)) * darkest
    gamma = np.exp(rng.normal(0.08, 0.18) + _normal(rng, 0.04))
    bend, saturation = rng.uniform(-0.15, 0.9) * rng.random(), rng.uniform(0.85, 1.3)
    top = 1 if rng.random() < 0.7 else rng.uniform(0.72, 1)

    def toned(light: np.ndarray) -> np.ndarray:
        rgb = np.exp(np.log(_shown(_saturated(light * gain + lift, saturation)).clip(1e-5)) * gamma)
        return top * (rgb + bend * rgb * (1 - rgb) * (2 * rgb - 1))

    return [*map(toned, lights)]


def _border(rng: Generator) -> np.ndarray:
    rows, columns = np.abs(_ACROSS) > 1 - _column(rng.uniform(-0.1, 0.22, 2))
    return rows | columns


def _shots(scenes: Scenes, rng: Generator, count: int, kind: str) -> list[Shot]:
    stock, ageing, spread = Stock.random(rng), Ageing.random(rng), 0.16 * rng.random()
    # A lone faded picture that could be a red scene is best restored as an ordinary one.
    lone = count == 1 or rng.random() < 0.2
    chances = (1, 0) if lone and kind == "faded" else (0.45, 0.06)
    pool = scenes.ordinary if rng.random() < (0.93 if kind == "faded" else 0.6) else scenes.every
    lights = [_scene(pool, rng, *chances) for _ in range(1 if lone else count)]
    if lone:  # One long take.
        lights = [lights[0] * np.exp(_normal(rng, 0.03, 1)) for _ in range(count)]
    elif len(lights) > 2 and rng.random() < 0.1:  # A title, or black-and-white on colour stock.
        lights[0] = lights[0].mean(0, keepdims=True).repeat(3, 0)
    if rng.random() < 0.12:  # Frame lines, and perhaps clear film.
        lines, clear = _border(rng), _ACROSS[1] < rng.uniform(-1.2, -0.85)
        for light in lights:
            light[:, lines], light[:, clear] = 0, 1
    if kind == "tinted":
        good = faded = [_shown(_tinted(light, rng)) for light in lights]
    elif kind == "good" and rng.random() < 0.3:
        good = faded = [_shown(light) for light in lights]
    else:
        prints = [stock.printed(light) for light in lights]
        good = faded = [_shown(stock.seen(amounts)) for amounts in prints]
        if kind == "faded":
            strengths = np.exp(rng.normal(0, spread, len(prints))).tolist()
            faded = _scanned([*map(partial(ageing.seen, stock), prints, strengths)], rng)
        elif rng.random() < 0.4:  # Good film is not always scanned well either.
            gamma, top = np.exp(rng.normal(0, 0.12) + _normal(rng, 0.015)), rng.uniform(0.85, 1)
            good = faded = [top * rgb**gamma for rgb in good]
    matte = _border(rng) if rng.random() < 0.2 else None
    noise, shots = 0.004 * rng.random() ** 2, []
    for before, after in zip(good, faded, strict=True):
        some = rng.integers(before.shape[1], size=_COLOURS)
        frame = after + 3.5 * noise * (rng.random(after.shape, np.float32) - 0.5)
        if matte is not None:
            frame[:, matte] = rng.choice([0, 0, 0.015, 1])
        # A whole frame has more grain than a thumbnail, and a correction must not swell it.
        grain = rng.normal(0, 0.002 + noise, (3, _COLOURS)).astype("f4") * (kind == "faded")
        picture = np.ascontiguousarray(frame.T).reshape(HEIGHT, WIDTH, 3)
        shots.append(Shot(picture, after[:, some] + grain, before[:, some]))
    return shots


def random_reel(scenes: Scenes, rng: Generator, splices: float) -> Reel:
    """Up to `GROUP` shots of one stock, and with the chance `splices`, one of another."""

    def some(count: int, odds: list[float]) -> list[Shot]:
        return _shots(scenes, rng, count, rng.choice(["faded", "good", "tinted"], p=odds))

    count = 1 if rng.random() < 0.6 else int(rng.integers(2, GROUP + 1))
    spliced = some(1, [0.4, 0.4, 0.2])[0] if rng.random() < splices else None
    return Reel(some(count, [0.68, 0.25, 0.07]), spliced)


def scenes_of(sources: Iterable[list[np.ndarray]]) -> Scenes:
    """Of the clips and stills that are in colour. A clip counts as two stills."""
    found = Scenes([], [])
    for frames in sources:
        small, count = shrink(frames[0], 64) / np.float32(255), min(len(frames), 2)
        if is_full_colour(1.5 * small):
            scene = [z for frame in frames[:: max(len(frames) // 10, 1)] for z in _zoomed(frame)]
            found.every.extend([scene] * count)
            found.ordinary.extend([scene] * count * _usualness(small))
    return found


def _zoomed(frame: np.ndarray) -> list[np.ndarray]:
    least = max(HEIGHT / frame.shape[0], WIDTH / frame.shape[1])
    sizes = (np.ceil(np.multiply(frame.shape[1::-1], least * zoom)) for zoom in _ZOOMS)
    return [cv2.resize(frame, size.astype(int), interpolation=cv2.INTER_AREA) for size in sizes]


def _usualness(rgb: np.ndarray) -> int:
    """From 0 to 4. Old film shows people, and seldom the purple or teal of today's photographs."""
    hue, saturation, value = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV))
    coloured = (saturation > 0.15) & (value > 0.2)
    styled = np.mean(coloured & ((hue > 250) | (hue < 4) | (np.abs(hue - 170) < 22)))
    skin = np.mean(coloured & (np.abs(hue - 24) < 14) & (saturation < 0.7))
    if styled > 0.25 or np.ptp(rgb.mean((0, 1))) > 0.3 or luma(rgb).std() < 0.1:
        return 0
    return (1 if styled > 0.08 else 2) * (2 if skin > 0.2 else 1)


def _main() -> None:
    parser = argparse.ArgumentParser(
        description="Train the networks that unfade with no reference."
    )
    parser.add_argument("footage", type=Path, help="a folder of unfaded clips and stills")
    parser.add_argument("weights", type=Path)
    parser.add_argument("--lessons", type=int, default=90_000)
    parser.add_argument("--epochs", type=int, default=12)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO)
    footage = Footage.read(arguments.footage)
    scenes = scenes_of(source for part in footage for source in (*part.clips, *part.stills))
    reels = partial(random_reel, scenes, np.random.default_rng(0))
    parts = train(reels, arguments.lessons, arguments.epochs).items()
    weights = {f"{name}/{key}": w.astype("f2") for name, part in parts for key, w in part.items()}
    save_file(weights, arguments.weights)


if __name__ == "__main__":
    _main()
