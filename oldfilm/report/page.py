"""One self-contained HTML page about a reel."""

from functools import cache

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps

from oldfilm.imaging.metrics import colour_map
from oldfilm.report.content import Card, Review
from oldfilm.report.pictures import jpegs
from oldfilm.schemas.provenance import NOTICE

MOST_BYTES = 24_000_000
MOST_LISTED = 200
"""Problems, key frames, or shots in one command."""
_MOST_LINKED = 2000
"""Shots in a list of links."""
COLOUR_MAP_TOP = 150


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("oldfilm.report", "."), autoescape=True, undefined=StrictUndefined
    )


def weight(card: Card) -> int:
    """The bytes that a shot adds to the page."""
    return len(htmlsafe_json_dumps(card)) + len(", ")


def render(review: Review) -> bytes:
    scale = colour_map(np.linspace(0, 1, 256)[None].repeat(8, 0), 1)
    page = _templates().get_template("page.html")
    text = page.render(
        **review._asdict(),
        notice=NOTICE,
        most_listed=MOST_LISTED,
        most_linked=_MOST_LINKED,
        colour_scale=jpegs([scale], MOST_BYTES)[0],
        colour_top=COLOUR_MAP_TOP,
    )
    return text.encode(errors="backslashreplace")  # A file's name need not be valid Unicode.
