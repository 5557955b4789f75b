"""What the review page says about colourising."""

from pathlib import Path

import cv2
import numpy as np

from oldfilm.imaging.colour import shrink
from oldfilm.reel.plan import ReelPlan
from oldfilm.report.content import Colouring
from oldfilm.report.page import MOST_LISTED
from oldfilm.report.pictures import jpegs
from oldfilm.report.tables import Tables
from oldfilm.stages.colourise import Colourise


def colouring(plan: ReelPlan, tables: Tables) -> Colouring | None:
    """The key frames and the shots that stayed grey, if colourising ran."""
    if Colourise.layer not in tables.made:
        return None
    unfitted, keyless = [], []
    for number, shot in enumerate(plan.shots):
        if not plan.recipe.stage(Colourise, shot.start):
            keyless.append(number)
        elif Colourise.no_key_fitted(tables.of_shot(Colourise.layer, shot)):
            unfitted.append(number)
    keys = [path for path, setting in plan.recipe.files.items() if setting == Colourise.switch()]
    shown = [(key.name, _picture(key)) for key in keys[:MOST_LISTED]]
    return Colouring(shown, len(keys), unfitted, keyless)


def _picture(key: Path) -> str | None:
    try:
        rgb = cv2.imdecode(np.frombuffer(key.read_bytes(), np.uint8), cv2.IMREAD_COLOR_RGB)
    except OSError, cv2.error:
        return None
    return None if rgb is None else jpegs([shrink(rgb, 180)], 6000)[0]
