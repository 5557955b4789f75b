"""Opening a film or cubes, and the codebooks that a recipe names for them."""

from pathlib import Path

import numpy as np

from oldfilm import media
from oldfilm.codebook import Codebook, Unfader
from oldfilm.errors import OldfilmError
from oldfilm.imaging.picture import Picture
from oldfilm.media.cube import find_cubes
from oldfilm.media.cube_scan import CubeScan
from oldfilm.schemas.recipe import CubeSettings, Recipe
from oldfilm.schemas.scan import ScanInfo

AnyScan = media.Scan | CubeScan


def open_any(path: Path, settings: CubeSettings, *, alone: bool = False) -> AnyScan:
    return CubeScan(path, settings) if find_cubes(path) else media.open_scan(path, alone=alone)


def encoding(picture: Picture) -> str:
    """What a codebook needs to know of RGB values."""
    return "log" if picture.transfer in ("printing-density", "logarithmic") else "srgb"


def check_codebooks(recipe: Recipe, scan: Path, info: ScanInfo) -> None:
    """Refuse, before any work, a codebook that cannot be applied to this scan."""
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
