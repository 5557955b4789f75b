"""Colour unfading, learned from pairs of good and faded frames."""

from oldfilm.codebook.book import Codebook
from oldfilm.codebook.building import build, compact, extend
from oldfilm.codebook.capture import Capture
from oldfilm.codebook.distance import FAR, MOST_FAR, TRACE_SCALE, far_share, fits, to_trace
from oldfilm.codebook.matching import match_frames
from oldfilm.codebook.unfader import Method, Unfader

__all__ = [
    "FAR",
    "MOST_FAR",
    "TRACE_SCALE",
    "Capture",
    "Codebook",
    "Method",
    "Unfader",
    "build",
    "compact",
    "extend",
    "far_share",
    "fits",
    "match_frames",
    "to_trace",
]
