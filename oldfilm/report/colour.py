"""What the review page says about colourising."""

from pathlib import Path

import cv2
import numpy as np

from oldfilm.imaging.colour import shrink
from oldfilm.report.content import Colouring
from oldfilm.report.page import MOST_LISTED
from oldfilm.report.pictures import jpegs
from oldfilm.report.tables import Tables
from oldfilm.schemas.recipe import Recipe
from oldfilm.stages.colourise import Colourise


def colouring(recipe: Recipe, tables: Tables) -> Colouring | None:
    """The key frames and the shots that stayed grey, if colourising ran."""
    if Colourise.layer not in tables.made:
        return None
    certainty = tables.column(Colourise.layer, "certainty").to_numpy()
    unfitted, keyless = [], []
    for number, shot in enumerate(tables.shots):
        if not recipe.at(shot.start)["key_frames"]:
            keyless.append(number)
        elif np.fmax.reduce(certainty[shot.start : shot.stop]) == 0:
            unfitted.append(number)
    keys = [(key.name, _picture(key)) for key in recipe.all_keys[:MOST_LISTED]]
    return Colouring(keys, len(recipe.all_keys), unfitted, keyless)


def _picture(key: Path) -> str | None:
    try:
        rgb = cv2.imdecode(np.frombuffer(key.read_bytes(), np.uint8), cv2.IMREAD_COLOR_RGB)
    except (OSError, cv2.error):
        return None
    return None if rgb is None else jpegs([shrink(rgb, 180)], 6000)[0]
