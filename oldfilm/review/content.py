"""What the app's pages are told about a reel, as plain data."""

from typing import Any, Literal, get_args, get_origin

import numpy as np

from oldfilm.imaging.display import is_display_ready
from oldfilm.reel.queue import queue_of
from oldfilm.report import text
from oldfilm.report.pictures import orientation
from oldfilm.report.tables import curve, stride_for
from oldfilm.review.footage import Footage
from oldfilm.stages import SETTINGS, Restore

_MOST_FINDINGS = 200


def _choices(kind: Any) -> list[str] | None:
    return ["no", "yes"] if kind is bool else [*get_args(kind)] if get_origin(kind) else None


SHOT_SETTINGS = {
    name: {"about": s.about, "choices": _choices(s.type), "least": s.least, "most": s.most}
    for name, s in SETTINGS.items()
    if s.by_range and (s.type in (bool, float) or get_origin(s.type) is Literal)
}
"""Those that the app can change. None of them names a file."""


def summary(footage: Footage) -> dict[str, Any]:
    """How much of a reel was changed."""
    areas = footage.table(Restore.layer).get("defect_area")
    changes = (footage.table(layer).get("difference") for layer in footage.made)
    return {
        "frames": footage.timeline.length,
        "shots": len(footage.timeline.shots),
        "repaired": None if areas is None else float(np.nan_to_num(areas.mean())),
        "change": float(np.nansum([each.mean() for each in changes if each is not None])),
        "corrections": len(footage.recipe.regions),
        "geometry": _geometry(footage),
    }


def _geometry(footage: Footage) -> dict[str, Any]:
    info = footage.timeline.info
    wide, high = info.sample_aspect or (1, 1)
    return {
        "width": info.picture.width,
        "height": info.picture.height,
        "pixelAspect": (wide or 1) / (high or 1),
        "orientation": orientation(info).ravel().tolist(),
    }


def reel_content(footage: Footage) -> dict[str, Any]:
    timeline, recipe, table = footage.timeline, footage.recipe, footage.table(Restore.layer)
    findings = [finding for verdict in footage.verdicts for finding in verdict.findings]
    cuts, stride = [shot.start for shot in timeline.shots], stride_for(timeline.length)
    areas = table.reindex(index=range(timeline.length), columns=["defect_area"]).defect_area
    picture = timeline.info.picture
    coding = f"{picture.width}x{picture.height}, {picture.bit_depth}-bit {picture.model}"
    return {
        "frames": timeline.length,
        "rate": float(timeline.info.fps or 1),
        "geometry": _geometry(footage),
        "coding": coding + ", through a viewing curve" * (not is_display_ready(picture)),
        "layers": list(footage.layers),
        "fromPackage": footage.package is not None,
        "cuts": cuts,
        "repairs": curve("repaired", areas.to_numpy(float), stride) | {"stride": stride},
        "queue": [
            each._asdict() | {"timecode": timeline.timecode(each.frame)}
            for each in queue_of(findings, table, cuts)
        ],
        "findings": [
            {"text": text.brief(str(f)), "check": f.check, "waivable": f.waivable}
            for f in findings[:_MOST_FINDINGS]
        ],
        "failedShots": sorted({f.shot for f in findings if f.shot is not None}),
        "regions": [
            region.model_dump(mode="json", exclude={"mask", "retouched"})
            | {"stop": region.frames.stop}
            for region in recipe.regions
        ],
        "canPickNeutral": any(stage.corrects_colour for stage in recipe.stages),
        "settings": SHOT_SETTINGS,
    }


def shot_content(footage: Footage, frame: int) -> dict[str, Any]:
    shot = footage.timeline.shot_at(frame)
    values = footage.recipe.at(shot.start)
    own = {name: values[name] for name in SHOT_SETTINGS}
    return {
        "notes": [text.brief(note) for note in footage.notes(shot)],
        "values": {n: ("no", "yes")[v] if isinstance(v, bool) else v for n, v in own.items()},
    }
