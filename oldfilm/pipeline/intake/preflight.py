"""Opening a film or cubes, and checking that a recipe can be applied to them."""

from dataclasses import replace
from pathlib import Path

from oldfilm import media
from oldfilm.errors import OldfilmError
from oldfilm.media.discovery.listing import Listing, Recorded, suffix_of
from oldfilm.media.edl import read_edit_list
from oldfilm.media.envi.cube import find_cubes
from oldfilm.media.envi.cube_scan import CubeScan
from oldfilm.media.frames.sequence import FORMATS
from oldfilm.progress import log
from oldfilm.reel.corrections import check_regions
from oldfilm.reel.tiles import unfaded_bands
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.scan import ScanInfo
from oldfilm.schemas.timecode import frames_since_midnight, skipped_numbers
from oldfilm.store.payload import PRORES

type AnyScan = media.Scan | CubeScan


def open_any(
    path: Path, recipe: Recipe, *, alone: bool = False, recorded: Recorded = None
) -> AnyScan:
    if find_cubes(path):
        return CubeScan(path, recipe.cubes)
    scan = media.open_scan(path, alone=alone, allow_gaps=recipe.allow_gaps, recorded=recorded)
    return replace(scan, info=recipe.reading(scan.info))


def open_for(source: Path, target: Path) -> media.Scan:
    """Open a film that is to be written to `target`. One picture out means one picture in."""
    return media.open_scan(source, alone=is_picture(target))


def is_picture(file: Path) -> bool:
    return suffix_of(file) in FORMATS


def extent(scan: AnyScan | Listing) -> Path:
    """The file or folder that must not be written to: a frame stands for its whole folder."""
    return scan.files[0].parent if len(scan.files) > 1 and scan.path.is_file() else scan.path


def check_recipe(recipe: Recipe, scan: Path, info: ScanInfo) -> None:
    """Refuse, before any work, settings that cannot be applied to this scan."""
    embedded = any(not track.sidecar for track in info.sound)
    if embedded and info.fps and recipe.fps not in (None, info.fps):
        raise OldfilmError(
            f"{scan} has sound in step with {info.fps} frames a second, which {recipe.fps} would "
            "put out of step: leave the rate as it is."
        )
    _check_timecode(recipe, scan, info)
    if recipe.transfer and (info.cubes or info.picture.floating or info.picture.is_xyz):
        raise OldfilmError(f"{scan} is cubes, floats or X'Y'Z': leave out `transfer`.")
    if not info.cubes and (recipe.cubes.crop or recipe.cubes.bin > 1):
        raise OldfilmError(f"{scan} is film, which is never resized: leave out the crop and bin.")
    if isinstance(recipe.picture, tuple):
        left, top, width, height = recipe.picture
        if left + width > info.picture.width or top + height > info.picture.height:
            raise OldfilmError(
                f"The picture area reaches outside the {info.picture.width}x"
                f"{info.picture.height} frames of {scan}: give left, top, width and height."
            )
    unfit = [stage.switch().name for stage in recipe.stages if stage.adds_colour]
    if info.cubes and (unfit or recipe.deliverables):
        raise OldfilmError(f"{scan} is cubes: leave out `{[*unfit, 'deliverables'][0]}`.")
    _check_deliverables(recipe, scan, info)
    check_regions(recipe, scan, info)
    stages = [stage for stage in recipe.stages if stage.treats_cubes or not info.cubes]
    for stage in stages:
        stage.preflight(scan, info.picture, info.cubes.wavelengths if info.cubes else ())
    if info.cubes and stages:
        unfaded_bands(recipe, info)


def _check_timecode(recipe: Recipe, scan: Path, info: ScanInfo) -> None:
    rate = recipe.fps or info.fps
    if isinstance(recipe.edl, Path) and rate:
        read_edit_list(recipe.edl, rate)
    if not recipe.timecode or not rate:
        return
    if info.has_timecode:
        if info.timecode != recipe.timecode:
            log.warning("warning: %s keeps its own timecode, %s.", scan, info.timecode)
        return
    try:
        frames_since_midnight(recipe.timecode, rate)
        if ";" in recipe.timecode and not skipped_numbers(rate, True):
            raise ValueError("only 29.97 and 59.94 frames a second have drop frames")
    except ValueError as error:
        raise OldfilmError(
            f"{scan} cannot start at that `timecode`, as {error}: correct it."
        ) from error


def _check_deliverables(recipe: Recipe, scan: Path, info: ScanInfo) -> None:
    picture = recipe.delivering(info).picture
    for name in recipe.deliverables:
        if loss := name not in PRORES and media.sequence_loss(name, picture):
            raise OldfilmError(
                f"{name.upper()} cannot hold {loss} of {scan}: take it out of the deliverables."
            )
