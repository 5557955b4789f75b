"""How a check is declared, and the checks that belong to no one stage."""

from typing import Literal, NamedTuple


class Check(NamedTuple):
    """A bound on one column of a layer's measurements, which has a row for each frame."""

    name: str
    reason: str
    """What a failure means."""
    bound: float = 0
    about: str = ""
    """What is measured. With this it is a quality check: `limits` moves its bound, and a restorer
    can waive it. Without, a failure is a fault of the run, and the frames are made again."""
    remedy: str = "leave them as scanned"
    scope: Literal["frame", "shot", "reel"] = "frame"
    """A shot is judged by its mean. A failure of the reel names no frames."""
    is_least: bool = False
    """Whether the bound is the least value that passes, and not the most."""
    is_share: bool = False
    """Whether values lie between 0 and 1."""


STORED = (
    Check("missing", "missing from the store, or unreadable"),
    Check("altered", "not the pixels that were written"),
    Check("non_finite", "values that are not finite"),
)
UNCLEAR_PICTURE = Check(
    "unclear_picture",
    "it seems to have overscan, but its picture cannot be found: give the picture's left, top, "
    "width and height with --picture, or the word whole to treat all of the frame",
    scope="reel",
)
SCAN_CHECKS = (
    *STORED,
    UNCLEAR_PICTURE,
    Check(
        "least_contrast",
        "every frame is blank",
        0.001,
        "Contrast that some frame of the scan must have.",
        "scan the reel again",
        scope="reel",
        is_least=True,
    ),
    Check(
        "sound_overrun",
        "the sound outlasts the picture, as with a stalled copy or a wrong rate",
        1,
        "Seconds of sound after the last frame.",
        "check the frame rate, and that the scan was copied whole",
        scope="reel",
    ),
)
RESULT_CHECKS = (
    *STORED,
    Check("black", "black where the input has a picture"),
    Check("frozen", "frozen where the input moves"),
    Check("out_of_step", "shifted in time against the input"),
    Check("shift", "shifted sideways or up against the input", 0.75),
    Check("added_flicker", "flicker made worse", 0.01, "Added flicker, as a share of white."),
)
