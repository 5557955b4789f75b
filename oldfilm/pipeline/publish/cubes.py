"""The cubes of a package."""

from pathlib import Path

import numpy as np

from oldfilm import media
from oldfilm.errors import OldfilmError
from oldfilm.media.envi.cube import create_cube, open_raw, write_rows
from oldfilm.media.frames import png
from oldfilm.reel.plan import ReelPlan
from oldfilm.reel.tiles import SCAN_CUBE, UNFADED_CUBE, cube_hashes, read_cube, unfaded_bands
from oldfilm.schemas.provenance import NOTICE
from oldfilm.store.layer import Layer, frame_hash


def _delivered(plan: ReelPlan) -> str:
    return UNFADED_CUBE if plan.steps else SCAN_CUBE


def delivered_hashes(plan: ReelPlan) -> list[list[str | None]]:
    return [cube_hashes(plan.reel, _delivered(plan), plan.info, n) for n in range(plan.length)]


def write_cubes(plan: ReelPlan, folder: Path) -> None:
    """Write each cube as ENVI, with its rendering and its distances as PNG, all read back."""
    reel, layer, final = plan.reel, _delivered(plan), plan.layers[-1]
    cubes, picture, hashes = plan.info.cubes, plan.info.picture, reel.hashes(final)
    assert cubes
    bands = unfaded_bands(plan.recipe, plan.info) if plan.steps else np.array(cubes.wavelengths)
    for frame, name in enumerate(cubes.names):
        header, image = folder / f"{name}.hdr", folder / f"{name}.png"
        create_cube(header, (*picture.shape[:2], len(bands)), bands, NOTICE)
        intact = True
        for rows, values in read_cube(reel, layer, plan.info, frame):
            write_rows(header, rows.start, values)
            intact &= np.array_equal(open_raw(header)[rows].view("u4"), values.view("u4"))
        png.write(image, Layer(reel.store, final).read(frame), picture, None)
        if (
            not intact
            or frame_hash(next(media.open_scan(image, alone=True).frames())) != hashes[frame]
        ):
            raise OldfilmError(
                f"The cube {name} read back unlike what was validated, so nothing was archived: "
                "check the disks, then run the reel again."
            )
        for step in plan.steps:
            trace = Layer(reel.store, step.kind.trace).read(frame).reshape(picture.as_mask().shape)
            png.write(folder / f"{name}.{step.kind.trace}.png", trace, picture.as_mask(), None)
