"""What the review page shows. The dictionaries go to its script as JSON."""

from typing import NamedTuple, NotRequired, TypedDict

from oldfilm.reel.actions import Command


class CheckResult(NamedTuple):
    """One check of one layer."""

    check: str
    passed: bool
    guards_against: str
    limit: str
    worst: str
    frame: int | None
    waived: bool


class Problem(NamedTuple):
    layer: str
    shot: int | None
    text: str


class Colouring(NamedTuple):
    keys: list[tuple[str, str | None]]
    """Each key frame's name, and its picture if it could be read."""
    key_count: int
    unfitted: list[int]
    """Shots that no key fitted."""
    keyless: list[int]
    """Shots whose recipe has no keys."""


class Curve(TypedDict):
    name: str
    peak: float
    values: str
    """Base64 of little-endian 16-bit shares of `peak`."""


class Plot(TypedDict):
    title: str
    stride: int
    """Frames to a value, which is the greatest of them."""
    curves: list[Curve]


class Spectrum(TypedDict):
    """One place in a cube, as `[wavelengths, values]` before and after."""

    x: float
    y: float
    before: list[list[float]]
    after: list[list[float]]


class FrameView(TypedDict):
    """One frame in some layers. Pictures are data URLs, and places are shares of the frame."""

    frame: int
    rank: int
    caption: str
    change: float
    area: float
    """The share of it that was repaired."""
    failed: bool
    layers: list[str]
    pictures: list[str]
    lost: list[str]
    marks: NotRequired[str]
    bold_marks: NotRequired[str]
    """For thumbnails, in which fine marks would fade."""
    repaired: NotRequired[int]
    """A count of pixels."""
    closeup: NotRequired[list[str]]
    closeup_box: NotRequired[list[float]]
    colour_map: NotRequired[str]
    colour_change: NotRequired[float]
    spectra: NotRequired[list[Spectrum]]


class Card(TypedDict):
    """One shot."""

    number: int
    start: int
    stop: int
    when: str
    treatment: str
    problems: list[str]
    commands: list[Command]
    views: list[FrameView]


class Geometry(TypedDict):
    """Of the pictures, which are turned upright."""

    frames: int
    width: int
    height: int
    pixelAspect: float
    treated: list[int] | None
    """Left, top, width and height within any overscan."""
    gaps: list[int]


class Review(NamedTuple):
    name: str
    standing: str
    """Its state, version and date."""
    held_at: str | None
    problems: list[Problem]
    advice: list[str]
    commands: list[Command]
    decisions: list[str]
    """Waivers and the approval, with who made them."""
    corrections: list[tuple[int, str, Command]]
    review_command: str
    facts: list[tuple[str, str]]
    checks: dict[str, list[CheckResult]]
    """By layer. One that the run did not reach has none."""
    colouring: Colouring | None
    notices: list[str]
    """What the stages must say of their results."""
    geometry: Geometry
    plots: list[Plot]
    shot_count: int
    cards: list[Card]
