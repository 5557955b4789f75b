"""One self-contained HTML page about a reel."""

import base64
from typing import NamedTuple

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from oldfilm.schemas.manifest import Manifest, Shot, Verdict
from oldfilm.schemas.provenance import NOTICE

PICTURE_SIDE = 640


class Comparison(NamedTuple):
    """One frame before and after a stage, as RGB in 0-1, and the stage's trace `(y, x)` in 0-1."""

    layer: str
    trace: str
    shot: int
    frame: int
    before: np.ndarray
    after: np.ndarray
    marks: np.ndarray

    @property
    def marked(self) -> np.ndarray:
        return self.before + self.marks[..., None] * (np.array([1, 0, 0]) - self.before)


class Review(NamedTuple):
    name: str
    manifest: Manifest
    shots: list[Shot]
    verdicts: list[Verdict]
    comparisons: list[Comparison]


def _data_url(rgb: np.ndarray) -> str:
    codes = np.rint(rgb[..., ::-1].clip(0, 1) * 255).astype(np.uint8)
    jpeg = cv2.imencode(".jpg", codes, [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.data).decode()


def render(review: Review) -> str:
    pages = Environment(
        loader=PackageLoader("oldfilm.report", "."), autoescape=True, undefined=StrictUndefined
    )
    pages.filters["data_url"] = _data_url
    return pages.get_template("page.html").render(**review._asdict(), notice=NOTICE)
