"""Film frames as a video transfer would show them."""

import numpy as np


def pulled_down(frames, pattern=(2, 3), skip=0, first=0):
    """Interlaced, with so many fields from each frame in turn. `first` is the earlier parity."""
    fields = np.repeat(range(len(frames)), np.resize(pattern, len(frames)))[skip:]
    video = []
    for early, late in zip(fields[::2], fields[1::2], strict=False):
        video.append(frames[late].copy())
        video[-1][first::2] = frames[early][first::2]
    return video


def repeated(frames, noise=0.008):
    rng, numbers = np.random.default_rng(0), np.arange(0, len(frames), 2 / 3).astype(int)
    shape = *frames[0].shape[:2], 1
    return [frames[n] + rng.normal(0, noise, shape).astype(np.float32) for n in numbers]


def mixed_at(frames, places):
    pairs = ((int(place), np.float32(place % 1)) for place in places)
    return [frames[n] * (1 - share) + frames[n + (share > 0)] * share for n, share in pairs]


def blended(frames, ratio=2 / 3, phase=0.2):
    return mixed_at(frames, np.arange(phase, len(frames) - 1, ratio))


TRANSFERS = {"3:2 pulldown": pulled_down, "repeated frames": repeated, "blended frames": blended}
