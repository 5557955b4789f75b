"""Opening a film or cubes, and checking that a recipe can be applied to them."""

from pathlib import Path

import numpy as np

from oldfilm import media
from oldfilm.codebook import Codebook, Unfader
from oldfilm.errors import OldfilmError
from oldfilm.imaging.chroma import read_key
from oldfilm.imaging.picture import Picture
from oldfilm.media.discovery.listing import Listing, suffix_of
from oldfilm.media.envi.cube import find_cubes
from oldfilm.media.envi.cube_scan import CubeScan
from oldfilm.media.frames.sequence import FORMATS
from oldfilm.rtn.hub import model_folder
from oldfilm.schemas.recipe import Recipe
from oldfilm.schemas.scan import ScanInfo

AnyScan = media.Scan | CubeScan


def open_any(path: Path, recipe: Recipe, *, alone: bool = False) -> AnyScan:
    if find_cubes(path):
        return CubeScan(path, recipe.cubes)
    return media.open_scan(path, alone=alone, allow_gaps=recipe.allow_gaps)


def encoding(picture: Picture) -> str:
    """What a codebook needs to know of RGB values."""
    return "log" if picture.transfer in ("printing-density", "logarithmic") else "srgb"


def open_for(source: Path, target: Path) -> media.Scan:
    """A film that is to be written to `target`. One picture out means one picture in."""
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
    if not info.cubes and (recipe.cubes.crop or recipe.cubes.bin > 1):
        raise OldfilmError(f"{scan} is film, which is never resized: leave out the crop and bin.")
    if isinstance(recipe.picture, tuple):
        left, top, width, height = recipe.picture
        if left + width > info.picture.width or top + height > info.picture.height:
            raise OldfilmError(
                f"The recipe's picture reaches outside the {info.picture.width}x"
                f"{info.picture.height} frames of {scan}: give left, top, width and height."
            )
    if info.cubes and (recipe.all_keys or recipe.deliverables):
        raise OldfilmError(f"{scan} is cubes: leave out the key frames and the deliverables.")
    _check_deliverables(recipe, scan, info)
    _check_codebooks(recipe, scan, info)
    for key in recipe.all_keys:
        read_key(key)
    if recipe.all_keys:
        model_folder(recipe.matcher)
    if recipe.weights:
        from oldfilm.rtn import weights  # Deferred: it loads torch.

        weights.load(recipe.weights)


def _check_deliverables(recipe: Recipe, scan: Path, info: ScanInfo) -> None:
    picture = recipe.delivering(info).picture
    for name in recipe.deliverables:
        if loss := name != "prores" and media.sequence_loss(name, picture):
            raise OldfilmError(
                f"{name.upper()} cannot hold {loss} of {scan}: take it out of the deliverables."
            )


def _check_codebooks(recipe: Recipe, scan: Path, info: ScanInfo) -> None:
    wavelengths = np.array(info.cubes.wavelengths) if info.cubes else None
    bands = set()
    for path in recipe.codebooks:
        book = Codebook.load(path)
        try:
            Unfader(book, recipe.method, wavelengths)
            if info.picture.model == "grey":
                raise OldfilmError("The frames are grey: leave the codebook out.")
            if not info.cubes and book.encoding != encoding(info.picture):
                raise OldfilmError(
                    f"The frames are {encoding(info.picture)} and the codebook is for "
                    f"{book.encoding}: build one from frames that were scanned like these."
                )
            bands.add(() if book.wavelengths is None else tuple(book.wavelengths))
            if len(bands) > 1:
                raise OldfilmError("Its wavelengths are not the other codebooks': rebuild it.")
        except OldfilmError as error:
            cause = str(error)[0].lower() + str(error)[1:]
            raise OldfilmError(f"{path} cannot unfade {scan}, because {cause}") from error
