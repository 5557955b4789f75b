"""One frame for the player: before, after and the repairs, as pictures that a browser decodes."""

import json
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from oldfilm.imaging.colour import to_rgb
from oldfilm.imaging.display import for_display, is_display_ready
from oldfilm.imaging.filling import grown
from oldfilm.imaging.picture import Picture
from oldfilm.report.pictures import in_red
from oldfilm.review.footage import Footage
from oldfilm.schemas.manifest import SCAN
from oldfilm.schemas.regions import Region
from oldfilm.store.layer import FrameLost

_JPEG = ".jpg", cv2.IMWRITE_JPEG_QUALITY, 92
_PNG = ".png", cv2.IMWRITE_PNG_COMPRESSION, 0, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE
_MOST_CORNERS = 500


def frame_parts(
    footage: Footage,
    number: int,
    side: int | None,
    before: str,
    added: Sequence[Region] = (),
    withdrawn: Sequence[int] = (),
) -> bytes:
    """A line of JSON, then the pictures whose names and lengths it gives.

    They are JPEG of at least `side` pixels, or without that every pixel, with no loss but depth.
    """
    parts, lost, corrections = dict[str, bytes](), list[str](), None
    layers = {"before": before} if before in footage.layers and before != footage.result else {}
    for part, layer in (layers | {"after": footage.result}).items():
        try:
            if part == "after" and (added or withdrawn):
                frame, corrections = footage.corrector(number, added, set(withdrawn))(number)
            else:
                frame = footage.read(layer, number)
            shown = _shown(_halved(frame, side), footage.layers[layer])
            parts[part] = _encoded(shown, *(_JPEG if side else _PNG))
        except FrameLost as error:
            lost.append(str(error))
    repaired = 0
    if "after" in parts:
        try:
            mask = footage.repairs(number, corrections).view(np.uint8) * np.uint8(255)
            if repaired := cv2.countNonZero(mask):
                parts["marks"] = in_red(_halved(mask, side))
        except FrameLost as error:
            lost.append(str(error))
    transform = _transform(footage, number)
    facts = {
        "parts": {name: len(data) for name, data in parts.items()},
        "timecode": footage.timeline.timecode(number),
        "repaired": repaired,
        "lost": lost,
        "transform": transform,
        "beforeMoves": before == SCAN,
        "treated": list(footage.area.treated(number)),
    }
    return b"".join([json.dumps(facts).encode(), b"\n", *parts.values()])


def _transform(footage: Footage, number: int) -> list[float]:
    """The map from the scan's pixels to the result's, in the order that a canvas takes."""
    xx, xy, x, yx, yy, y = (footage.terms(number) or (1, 0, 0, 0, 1, 0))[:6]
    left, top, _, _ = footage.area.shown(number)
    return [xx, yx, xy, yy, x + left - xx * left - xy * top, y + top - yx * left - yy * top]


def _halved(frame: np.ndarray, side: int | None) -> np.ndarray:
    """A frame, halved for as long as it keeps `side` pixels: far quicker than any other ratio."""
    frame = np.nan_to_num(frame.astype("f4")) if frame.dtype.kind == "f" else frame
    while side and max(frame.shape[:2]) >= 2 * side and min(frame.shape[:2]) > 1:
        width, height = frame.shape[1] // 2, frame.shape[0] // 2
        even = frame[: 2 * height, : 2 * width]
        frame = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
    return frame


def _shown(frame: np.ndarray, picture: Picture) -> np.ndarray:
    """A native frame as 8-bit BGR for a screen."""
    rgb = to_rgb(np.atleast_3d(frame), picture)
    rgb = np.maximum(rgb, 0, out=rgb) if is_display_ready(picture) else for_display(rgb, picture)
    return cv2.cvtColor(cv2.convertScaleAbs(rgb, alpha=255), cv2.COLOR_RGB2BGR)


def _encoded(image: np.ndarray, suffix: str, *settings: Any) -> bytes:
    return cv2.imencode(suffix, image, settings)[1].tobytes()


def for_retouching(footage: Footage, number: int) -> bytes:
    """The result's frame as a 16-bit PNG, through no viewing curve."""
    rgb = to_rgb(footage.read(footage.result, number), footage.layers[footage.result])
    return _encoded(np.rint(65535 * rgb.clip(0, 1)).astype(np.uint16)[..., ::-1], ".png")


def repair_at(footage: Footage, number: int, x: int, y: int, reach: int) -> list[list[int]]:
    """The outline, in the result's pixels, of the nearest repair within `reach` of a point."""
    mask = footage.repairs(number)
    rows, columns = np.nonzero(mask)
    distances = np.hypot(columns - x, rows - y)
    if not distances.size or distances.min() > reach:
        return []
    # The specks of one mark count as one repair, and the outline lies clear of them all.
    labels = cv2.connectedComponents(grown(mask, 3 + mask.shape[1] // 1000).view(np.uint8))[1]
    patch = labels == labels[rows[distances.argmin()], columns[distances.argmin()]]
    [edge], _ = cv2.findContours(patch.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outline = cv2.approxPolyDP(edge, 1, closed=True)
    return (outline if len(outline) <= _MOST_CORNERS else cv2.convexHull(edge))[:, 0].tolist()
