"""Restoration of a shot that may be a video transfer: each film frame is repaired once."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

import numpy as np

from oldfilm.imaging import flicker
from oldfilm.imaging.cadence import WHOLE_FRAMES, Cadence, Mix, find_cadence, mixed, sources
from oldfilm.imaging.shot_analysis import exposure_steps
from oldfilm.rtn.restorer import Repair, Restorer


def restore_shot(
    restorer: Restorer, frames: Sequence[np.ndarray], wanted: range
) -> tuple[Cadence, Iterator[Repair]]:
    """A shot's cadence, and the repair of each of its `wanted` frames."""
    cadence = find_cadence(frames, restorer.readers)
    return cadence, _carried_back(restorer, frames, cadence, wanted)


def _nothing(shape: tuple[int, ...]) -> Repair:
    return Repair(np.zeros(shape, np.float32), *np.zeros((3, *shape[:2]), bool))


def _carried_back(
    restorer: Restorer, frames: Sequence[np.ndarray], cadence: Cadence, wanted: range
) -> Iterator[Repair]:
    film, shape = cadence.film_frames(frames), (restorer.scale.height, restorer.scale.width, 3)
    # One picture held for many frames is a title or a freeze, in which nothing tells dirt.
    held = not restorer.enhance and len(film) == 1 < len(frames)
    # A flash is part of the film. It has no step, is left alone, and is no reference frame.
    steps = {} if held else exposure_steps(film, restorer.readers)
    corrections = flicker.corrections(
        np.array([*steps.values()]), restorer.flicker.flicker * flicker.VISIBLE
    )
    gains, numbers = dict(zip(steps, corrections, strict=True)), list(steps)
    needed = [number for each in wanted for number in sources(cadence.video[each])]
    span = range(bisect_left(numbers, min(needed)), bisect_right(numbers, max(needed)))
    coming = zip(
        numbers[span.start :], restorer.restore(film, gains, span) if span else (), strict=False
    )
    repairs: dict[int, Repair] = {}
    for number in wanted:
        shown = sources(mix := cadence.video[number])
        repairs = {n: repair for n, repair in repairs.items() if n >= shown[0]}
        for each in shown:
            while each in gains and each not in repairs:
                repairs.update([next(coming)])
        repair = _shown({n: repairs.get(n) or _nothing(shape) for n in shown}, mix)
        if restorer.enhance and cadence.kind != WHOLE_FRAMES and repairs.keys() >= {*shown}:
            # What the transfer added to the film frame is noise too.
            noise = frames[number] - mixed(film.__getitem__, mix)
            repair = repair._replace(
                change=repair.change - np.float32(min(restorer.enhance, 1)) * noise
            )
        yield repair


def _shown(repairs: dict[int, Repair], mix: Mix) -> Repair:
    """The repair of a video frame, from those of the film frames that it shows."""
    if len(repairs) == 1:
        return next(iter(repairs.values()))
    change, *masks = (
        mixed({n: repair[part] for n, repair in repairs.items()}.__getitem__, mix)
        for part in range(4)
    )
    return Repair(change, *(mask > 0 for mask in masks))
