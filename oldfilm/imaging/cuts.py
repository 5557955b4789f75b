"""Find the cuts in a reel of damaged film.

Each frame is compared with the few before it. A cut is a place that no pair of frames bridges, or
that they bridge far worse than the places around it, unless the camera is being swung there.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from scipy import ndimage

from oldfilm.imaging.dissolves import DissolveFinder
from oldfilm.imaging.likeness import (
    FAINTEST,
    RELATED,
    WELL_ALIGNED,
    Detail,
    detail_of,
    likeness_of,
    new_flow,
    thumbnail_of,
)

# Frames are compared far enough apart to see over the longest flash.
LONGEST_FLASH = 3
REACH = LONGEST_FLASH + 1

# Between the best likeness seen across cuts and the worst within fast, heavily damaged shots.
UNRELATED = 0.19
# Shots of one set share a background. Their cut is a lone dip, below this share of the weakest
# link nearby; sudden motion stays above it.
DIP = 0.67
# A steady shot does not lose all but this share of its likeness at once, except by a cut.
COLLAPSE = 0.3
# In smoke or a whip pan nothing matches well, so a cut must also fall below this share of the
# best link nearby.
TURMOIL = 0.65
# Links looked at on each side: enough to get past a frame that a transfer shows three times.
NEARBY = 3

# The camera is swung, or the film jumps, where a shift of this share of the picture gives a
# likeness that is well above chance.
SWING = 0.1
SWUNG_LIKENESS = 0.21
# A whip pan is a run of poor or swung links. It is shorter than this.
LONGEST_WHIP = 30
# Its blur leaves edges in one direction: so much more of them than the frames at its ends have.
STREAKED = 0.2

# A frame is flat below this share of the best contrast within a second, the length of a fade.
# Being relative, it suits log and faded scans.
FLAT = 0.1
FADE_FRAMES = 24
# A frame is burnt out when this share of it is level with its highlights, to 1% of that contrast.
BURNT = 0.25
CLIPPING = 0.01
# Grain and uneven light keep a white flash from being flat, but it stays below this share.
PALE = 0.4
# Within REACH frames of black, a fade loses more than this share of its contrast; flicker less.
FADING = 0.5


@dataclass(frozen=True)
class _Measures:
    """All that is kept of a reel: a few numbers a frame."""

    likeness: np.ndarray
    """`(frame, REACH)`: column `n` compares the frame with the one `n + 1` before it."""
    washed_out: np.ndarray
    """Flat, burnt out or pale: a flash or black, but perhaps a title or a bright sky."""
    contrast: np.ndarray
    """The spread of luma, dirt aside, which tells a fade from a cut to black."""
    swung: np.ndarray
    """Whether the picture has moved far since the frame before."""
    streaks: np.ndarray
    """From 0 where edges run every way, to 1 where they all run one way."""
    dissolves: list[range]


def find_shots(frames: Iterable[np.ndarray]) -> list[range]:
    """Split a reel at its cuts, into half-open ranges that cover every frame once.

    Frames are luma `(y, x)`, about 0 to 1, of any size. They are read once and not kept.
    Flashes of up to three frames stay in a shot. Longer blank film is a shot of its own where it
    is cut to, and is shared between its neighbours where they fade or dissolve.
    """
    return shots_in(map(thumbnail_of, frames))


def shots_in(thumbnails: Iterable[np.ndarray]) -> list[range]:
    """The same as `find_shots`, given the `thumbnail_of` each frame."""
    reel = _measure(thumbnails)
    count = len(reel.likeness)
    if not count:
        return []
    pictures = _pictures(reel)
    strengths = _cut_strengths(reel.likeness, pictures)
    # Each cut has a strength; the reel's ends, and those of a long blank, are certain.
    cuts = {0: np.inf, count: np.inf}
    for (before, after), strength in zip(pairwise(pictures), strengths, strict=True):
        if strength > 1 and after - before <= REACH:
            cuts[(before + after + 1) // 2] = strength
    for before, after in pairwise([-1, *pictures, count]):
        if after - before > REACH:
            cuts |= dict.fromkeys(_cuts_at_blank(before + 1, after, reel.contrast), np.inf)
    cuts = {cut: strength for cut, strength in cuts.items() if not _is_camera_move(cut, reel)}
    for dissolve in reel.dissolves:
        middle = dissolve[len(dissolve) // 2]
        within = sorted((cut for cut in cuts if cut in dissolve[1:]), key=lambda c: abs(c - middle))
        for cut in within[1:]:
            del cuts[cut]
        cuts |= {} if within else {middle: 1}
    return [range(*ends) for ends in pairwise(_absorb_flashes(cuts, reel.washed_out))]


def _measure(thumbnails: Iterable[np.ndarray]) -> _Measures:
    flow, dissolves = new_flow(), DissolveFinder()
    recent: deque[Detail] = deque(maxlen=REACH)
    rows = []
    for thumbnail in thumbnails:
        detail = detail_of(thumbnail)
        # The outer quantiles stop short of the extremes, which are dirt.
        dark, bright, light, top = np.quantile(thumbnail, [0.1, 1 - BURNT, 0.9, 0.98])
        row, links = np.zeros(REACH + 5, np.float32), [likeness_of(detail, d, flow) for d in recent]
        row[: len(links)] = [likeness for likeness, _ in links]
        row[REACH:] = dark, light, top - bright, links[0][1] if links else 0, _streaks(thumbnail)
        dissolves.add(thumbnail, detail)
        rows.append(row)
        recent.appendleft(detail)
    table = np.reshape(rows, (-1, REACH + 5))
    dark, light, headroom, shift, streaks = table[:, REACH:].T
    washed_out = _washed_out(dark, light, headroom)
    swung = (shift > SWING) & (table[:, 0] > SWUNG_LIKENESS)
    # Blur mixes pictures too.
    mixed = [frames for frames in dissolves.found() if swung[frames].mean() < 0.25]
    return _Measures(table[:, :REACH], washed_out, light - dark, swung, streaks, mixed)


def _streaks(thumbnail: np.ndarray) -> float:
    smooth = cv2.GaussianBlur(thumbnail, (0, 0), 1.5)
    x, y = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    size = cv2.magnitude(x, y) + FAINTEST
    # With their angles doubled, opposite gradients add up.
    return float(np.hypot(((x * x - y * y) / size).sum(), (2 * x * y / size).sum()) / size.sum())


def _is_camera_move(cut: int, reel: _Measures) -> bool:
    """Whether the picture jumps at a frame, or is in the middle of a whip pan."""
    if not 0 < cut < len(reel.swung):
        return False
    first = max(cut - LONGEST_WHIP, 1)
    near, at = slice(first, cut + LONGEST_WHIP), cut - first
    links = reel.likeness[near, 0]
    swung = reel.swung[near]
    if swung[at] and links[at] > RELATED:
        return True
    runs = ndimage.label(swung | (links < WELL_ALIGNED))[0]
    run = np.flatnonzero(runs == runs[at])
    if not runs[at] or not 3 <= len(run) < LONGEST_WHIP:
        return False
    between = first + run[:-1]
    if reel.washed_out[between].mean() > 0.5:  # Dirt on leader can match by luck.
        return False
    ends = reel.streaks[[between[0] - 1, between[-1] + 1]]
    blurred = (reel.streaks[between] > ends.max() + STREAKED) & ~reel.washed_out[between]
    sides = int(swung[run[run < at]].any()) + int(swung[run[run > at]].any())
    # A pan that ends at a cut is followed right up to it. A whip is lost on the way.
    is_lost = (links[run] < SWUNG_LIKENESS).sum() >= 2
    return bool(sides + is_lost + (blurred.sum() >= 1) >= 2 or blurred.sum() >= 2)


def _washed_out(dark: np.ndarray, light: np.ndarray, headroom: np.ndarray) -> np.ndarray:
    contrast = light - dark
    usual = ndimage.maximum_filter1d(contrast, 2 * FADE_FRAMES + 1)
    mid_grey = ndimage.median_filter((dark + light) / 2, 2 * FADE_FRAMES + 1)
    flat = contrast <= FLAT * usual
    burnt = headroom <= CLIPPING * usual
    pale = (dark > mid_grey) & (contrast < PALE * usual)
    return flat | burnt | pale


def _pictures(reel: _Measures) -> np.ndarray:
    """The numbers of the frames that show something, leaving out flashes, black and leader."""
    alike = reel.likeness > UNRELATED
    matches = alike.sum(axis=1)
    for gap in range(1, REACH + 1):
        matches[:-gap] += alike[gap:, gap - 1]
    # A single match may be two stains that look alike.
    unmatched = matches < 2
    # A few frames like no others are a very short shot, but a long run of them is grain or dirt.
    noise = ndimage.binary_opening(unmatched, np.ones(REACH))
    # A few lucky frames between two such runs belong to them.
    noise |= ndimage.binary_closing(noise, np.ones(REACH))
    return np.flatnonzero(~(noise | (unmatched & reel.washed_out)))


def _cut_strengths(likeness: np.ndarray, pictures: np.ndarray) -> list[float]:
    """For each step from a picture to the next, the likeness it needs over the likeness it has."""
    count = len(likeness)
    # Padding gives no evidence: no bridge beyond the reel's end, and no dip next to it.
    likeness = np.pad(likeness, ((0, REACH), (0, 0)))
    # The best pair with one frame before each frame, and the other at or after it.
    bridges = np.max([likeness[n : n + count, n:].max(axis=1) for n in range(REACH)], axis=0)
    links = [bridges[before + 1 : after + 1].min() for before, after in pairwise(pictures)]
    strengths = []
    for n, (before, after) in enumerate(pairwise(pictures)):
        earlier, later = links[max(n - NEARBY, 0) : n], links[n + 1 : n + 1 + NEARBY]
        # Things move on during a flash, so its link is held against pairs as far apart.
        gap = min(after - before, REACH)
        left = min([likeness[before, gap - 1], *earlier])
        right = min([likeness[after + gap, gap - 1], *later])
        needed = max(
            min(UNRELATED, TURMOIL * max(earlier + later, default=1)),
            min(left, right) * DIP,
            max(left, right) * COLLAPSE,
        )
        strengths.append(needed / max(links[n], FAINTEST))
    return strengths


def _cuts_at_blank(start: int, stop: int, contrast: np.ndarray) -> list[int]:
    """Cut at each abrupt end of a long blank, or in the middle of one between two fades."""
    approaches = {start: contrast[:start][::-1][:REACH], stop: contrast[stop:][:REACH]}
    abrupt = [
        end for end, near in approaches.items() if len(near) and near[0] >= FADING * near.max()
    ]
    if abrupt or start == 0 or stop == len(contrast):
        return abrupt
    return [(start + stop) // 2]


def _absorb_flashes(cuts: dict[int, float], washed_out: np.ndarray) -> list[int]:
    """Of two cuts around a flash that was taken for a picture, keep the stronger."""
    kept = [0]
    for cut in sorted(cuts)[1:]:
        last = kept[-1]
        flash = cut - last <= LONGEST_FLASH and washed_out[last:cut].all()
        if not flash or cuts[cut] == cuts[last] == np.inf:
            kept.append(int(cut))
        elif cuts[cut] > cuts[last]:
            kept[-1] = int(cut)
    return kept
