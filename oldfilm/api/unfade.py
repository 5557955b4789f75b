"""Unfade an image, a reel or cubes, file to file."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from oldfilm import media
from oldfilm.api.outputs import drafting
from oldfilm.codebook import Method, far_share
from oldfilm.errors import OldfilmError
from oldfilm.imaging.colour import to_rgb
from oldfilm.imaging.threads import cores
from oldfilm.media.envi.cube import create_cube, find_cubes, write_rows
from oldfilm.media.envi.cube_scan import CubeScan, Framed, rendering, strips
from oldfilm.pipeline.intake.preflight import check_recipe
from oldfilm.progress import bar, log
from oldfilm.schemas.provenance import NOTICE
from oldfilm.schemas.recipe import CubeSettings, Recipe, recipe_for
from oldfilm.stages.unfade import Unfade
from oldfilm.stages.unfade_cube import bands_of, unfade_rows
from oldfilm.stages.unfade_survey import Cubes, Surveyor, check_points
from oldfilm.store.paths import Place, local

_MOST_STRIPS = 4
"""In memory at once. With more, a large cube would take more of it than a small one."""


def unfade(
    scan: Place,
    out: Place,
    codebook: Place | None = None,
    method: Method | None = None,
    fps: Fraction | float | str | None = None,
    cubes: CubeSettings | None = None,
    recipe: Recipe | None = None,
    **settings: Any,
) -> Path:
    """Write `out`, which must not exist, and log a warning where the result is in doubt.

    With no codebook here or in the recipe, the fading is judged from the scan alone. Cubes are
    written as ENVI to a `.hdr` or a folder. Any other format gets their rendering.
    """
    book = codebook if codebook in (None, "auto") else local(codebook)
    recipe = recipe_for(
        Unfade, recipe, fps=fps, codebook=book, method=method, cubes=cubes, **settings
    )
    if not recipe.stages and "codebook" not in recipe.model_fields_set:
        recipe = recipe_for(Unfade, recipe, codebook="auto")
    if not recipe.stages:
        raise OldfilmError("The codebook is off, which unfades nothing: give a codebook, or auto.")
    if find_cubes(local(scan)):
        return _unfade_cubes(CubeScan(local(scan), recipe.cubes), local(out), recipe)
    # Deferred: cubes need no store, and its libraries take longer to load than a cube to unfade.
    from oldfilm.api.direct import treated
    from oldfilm.store.layer import Layer

    with treated(scan, out, recipe) as plan:
        distances = Layer(plan.reel.store, Unfade.trace)
        for receipt in plan.reel.receipts(Unfade.layer):
            shot, what = receipt.shot, f"{scan}, {receipt.shot}"
            for note in receipt.notes:
                log.info("%s: %s", shot, note)
            _judge_doubt(what, [*receipt.figures.values()], recipe)
            _judge(what, [far_share(distances.read(n)) for n in shot.frames], recipe)
    return local(out)


def _judge(what: str, far_shares: Any, recipe: Recipe) -> None:
    if (share := np.mean(far_shares)) > recipe.limits.misfit:
        log.warning(
            "warning: the codebook fits %s poorly: %.0f%% of it is unlike anything there.",
            *(what, 100 * share),
        )


def _judge_doubt(what: str, figures: Sequence[Mapping[str, Any]], recipe: Recipe) -> None:
    doubt, undecided, inferred = (
        np.mean([each.get(name) or 0 for each in figures or [{}]])
        for name in ("colour_doubt", "undecided", "inferred")
    )
    if undecided > recipe.limits.undecided:
        log.warning(
            "warning: %s may have faded, or be tinted or oddly lit, and is left as it is: if it "
            "has faded, name a neutral point or give a codebook.",
            what,
        )
    elif inferred > recipe.limits.inferred:
        log.warning(
            "warning: the colour of %.0f%% of %s is inferred: see that it is on the right things.",
            *(100 * inferred, what),
        )
    elif doubt > recipe.limits.colour_doubt:
        log.warning(
            "warning: the fading of %s cannot be judged, and its colour may be off by dE %.0f: "
            "look at it, then name a neutral point or give a codebook.",
            *(what, doubt),
        )


def _surveyor(scan: CubeScan) -> Surveyor:
    lamp, height = scan.settings.lamp, scan.cubes[0].shape[0]

    @lru_cache(8)
    def read(number: int) -> np.ndarray:
        pieces = map(scan.cubes[number].__getitem__, strips(scan.cubes[number].shape))
        return to_rgb(rendering(pieces, scan.wavelengths, lamp), scan.info.picture)

    cubes = Cubes(lambda number, rows: scan.cubes[number][rows], height, scan.wavelengths, lamp)
    return Surveyor(read, len(scan.cubes), cubes=cubes)


def _unfade_cubes(scan: CubeScan, target: Path, recipe: Recipe) -> Path:
    info = scan.info.at_rate(recipe.fps)
    check_recipe(recipe, scan.path, info)
    suffix, surveyor = target.suffix.lower(), _surveyor(scan)
    bands = bands_of(recipe.stages, scan.wavelengths.tolist())
    points = [*recipe.neutral_points, *recipe.black_points]
    check_points(points, len(scan.cubes), lambda frame: recipe.at(frame)["codebook"] == "auto")
    if suffix == ".hdr" and len(scan.cubes) > 1:
        raise OldfilmError(f"{target} cannot hold {len(scan.cubes)} cubes: name a folder.")
    if suffix not in ("", ".hdr"):
        media.check_export(target, scan, info)  # type: ignore[arg-type]
        scan.check_unbroken()

    def whole(number: int, cube: Framed, header: Path | None) -> np.ndarray:
        """Unfade a cube into an ENVI file, or else into the rendering that is returned."""
        size = cube.shape[:2]
        stage: Any = recipe.stage(Unfade, number)
        if stage and stage.is_auto:
            stage = replace(stage, estimate=surveyor.estimate(range(number, number + 1), stage))
            log.info("%s: %s", cube.cube.name, stage.estimate.note)
            _judge_doubt(cube.cube.name, [stage.estimate.figures], recipe)
        elif stage:  # Loaded here, or each thread would load its own.
            stage.unfader(scan.wavelengths.tolist())
        picture, trace = np.empty((*size, 3), np.uint16), np.empty(size, np.uint8)

        def piece(rows: slice) -> None:
            values, trace[rows] = unfade_rows(
                cube.__getitem__, rows, size[0], stage, scan.wavelengths, bands
            )
            if header:
                write_rows(header, rows.start, values)
            else:
                picture[rows] = rendering([values], bands, recipe.cubes.lamp)

        if header:
            create_cube(header, (*size, len(bands)), bands, NOTICE)
        list(pool.map(piece, strips(cube.shape)))
        _judge(cube.cube.name, far_share(trace), recipe)
        return picture

    cubes: Iterator[tuple[int, Framed]] = bar("unfade", len(scan.cubes), enumerate(scan.cubes))
    # A strip to each core, which beats sharing out each small matrix product.
    with (
        drafting(target, scan.path) as draft,
        ThreadPoolExecutor(min(cores(), _MOST_STRIPS)) as pool,
        threadpool_limits(1),
    ):
        if suffix in ("", ".hdr"):
            for number, cube in cubes:
                whole(number, cube, draft if suffix else draft / f"{cube.cube.name}.hdr")
        else:
            media.export(draft, (whole(*cube, None) for cube in cubes), scan, info, None)  # type: ignore[arg-type]
    return target
