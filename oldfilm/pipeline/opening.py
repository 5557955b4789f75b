"""Opening a film or cubes, and checking that a recipe can be applied to them."""

from pathlib import Path

import numpy as np

from oldfilm import media
from oldfilm.codebook import Codebook, Unfader
from oldfilm.errors import OldfilmError
from oldfilm.imaging.picture import Picture
from oldfilm.media.cube import find_cubes
from oldfilm.media.cube_scan import CubeScan
from oldfilm.media.listing import suffix_of
from oldfilm.media.sequence import FORMATS
from oldfilm.schemas.recipe import CubeSettings, Recipe
from oldfilm.schemas.scan import ScanInfo

AnyScan = media.Scan | CubeScan


def open_any(path: Path, settings: CubeSettings, *, alone: bool = False) -> AnyScan:
    return CubeScan(path, settings) if find_cubes(path) else media.open_scan(path, alone=alone)


def encoding(picture: Picture) -> str:
    """What a codebook needs to know of RGB values."""
    return "log" if picture.transfer in ("printing-density", "logarithmic") else "srgb"


def open_for(source: Path, target: Path) -> media.Scan:
    """A film that is to be written to `target`. One picture out means one picture in."""
    return media.open_scan(source, alone=suffix_of(target) in FORMATS)


def extent(scan: AnyScan) -> Path:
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
