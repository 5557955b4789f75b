"""Builds, extends and compacts codebooks."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice

import numpy as np
from numpy.random import Generator

from oldfilm.codebook.book import MOST_PAIRS, Codebook
from oldfilm.codebook.capture import Capture
from oldfilm.codebook.codewords import Codewords, principal_axes
from oldfilm.codebook.density import soundness
from oldfilm.codebook.pair import Pair, study
from oldfilm.errors import OldfilmError
from oldfilm.imaging.spectra import covered, resample

type Frames = tuple[Capture, Capture] | tuple[Capture, Capture, np.ndarray | None]
"""Good, faded, and perhaps a mask `(y, x)` of the faded frame: not zero where it is left out."""

_VISIBLE = 380, 780
_MULTI_STRIDE = 5
_MOST_CODEWORDS = 40_000
"""The paper keeps every pixel. Neighbours repeat each other, so a sample does as well."""
_CLUSTERS = 4096


def build(pairs: Iterable[Frames], stride: int | None = None, seed: int = 0) -> Codebook:
    """A codebook from pairs of frames, which are read one pair at a time.

    Codewords come from every `stride`th column: by default all for one pair, and one in five for
    several, as in the paper's multi-codebook. Faded cubes give a codebook for cubes, on those of
    the first one's wavelengths that are visible. Faded RGB gives one for RGB.
    """
    return _grow(None, pairs, stride, seed)


def extend(
    codebook: Codebook, pairs: Iterable[Frames], stride: int | None = None, seed: int = 0
) -> Codebook:
    """`codebook` with more pairs, and its estimator fitted anew. Its own frames are not needed."""
    return _grow(codebook, pairs, stride, seed)


def compact(codebook: Codebook, count: int, seed: int = 0) -> Codebook:
    """`codebook` with at most `count` centroids for codewords. The `fit` method is unchanged."""
    if count < 1:
        raise OldfilmError(f"A codebook cannot have {count} codewords: ask for 1 or more.")
    centroids = codebook.codewords.clustered(count, seed, updates=8)
    return replace(codebook, codewords=centroids, clusters=centroids.clustered(_CLUSTERS, seed))


def _grow(old: Codebook | None, given: Iterable[Frames], stride: int | None, seed: int) -> Codebook:
    if stride is not None and stride < 1:
        raise OldfilmError(f"A stride of {stride} keeps no columns: give 1 or more.")
    rng, frames = np.random.default_rng(seed), iter(given)
    if not (first := list(islice(frames, 2))):
        raise OldfilmError(
            "A codebook needs frames: give a good and a faded one of the same picture."
        )
    wavelengths, encoding = (old.wavelengths, old.encoding) if old else _kind(*first[0][:2])
    stride = stride or (_MULTI_STRIDE if old or len(first) > 1 else 1)
    pairs = list(old.pairs) if old else []
    words: list[tuple[np.ndarray, ...]] = (
        [(*old.codewords.spectra(), old.codewords.counts)] if old else []
    )
    for good, faded, *mask in chain(first, frames):
        if len(pairs) == MOST_PAIRS:
            raise OldfilmError(f"A codebook holds {MOST_PAIRS} pairs at most: give fewer.")
        _check(good, faded, wavelengths, encoding)
        if wavelengths is None and good.wavelengths is not None:
            good = good.rendered()
        pair, usable = study(good, faded, mask[0] if mask else None, wavelengths)
        pairs.append(pair)
        words.append(_sample(good, faded, pair, usable, wavelengths, stride, rng))
        words = [tuple(x[: _MOST_CODEWORDS // len(words)] for x in part) for part in words]
    codewords = Codewords.of(*map(np.concatenate, zip(*words, strict=True)))
    # Deferred: torch and SciPy are slow to import, and applying a codebook needs neither.
    if wavelengths is None:
        from oldfilm.codebook.lost_colour_training import fit_lost_colour
        from oldfilm.codebook.rgb_training import fit_rgb

        fit = fit_rgb(pairs, encoding, seed)
        fit |= fit_lost_colour(fit, pairs, seed)
    else:
        from oldfilm.codebook.cube_training import fit_cubes

        fit = fit_cubes(pairs, wavelengths, _noise(words[-1][1]), seed)
    clusters = codewords.clustered(min(_CLUSTERS, len(codewords) // 4 + 1), seed)
    return Codebook(wavelengths, encoding, tuple(pairs), codewords, clusters, fit)


def _kind(good: Capture, faded: Capture) -> tuple[np.ndarray | None, str]:
    if faded.wavelengths is None:
        return None, faded.encoding
    bands = np.sort(np.asarray(faded.wavelengths, float))
    bands = bands[(bands >= _VISIBLE[0]) & (bands <= _VISIBLE[1])]
    if good.wavelengths is not None:
        bands = bands[covered(np.asarray(good.wavelengths), bands)]
    if len(bands) < 4:
        raise OldfilmError(
            f"{good.name} and {faded.name} share fewer than four visible bands: "
            "check the wavelengths in their headers."
        )
    return bands, "reflectance"


def _check(good: Capture, faded: Capture, wavelengths: np.ndarray | None, encoding: str) -> None:
    if wavelengths is not None:
        for capture in good, faded:
            own = capture.wavelengths
            if own is None or not covered(np.asarray(own), wavelengths).all():
                raise OldfilmError(
                    f"{capture.name} is not a cube that covers {wavelengths[0]:g} to "
                    f"{wavelengths[-1]:g} nm: give such cubes, or build a codebook of RGB frames."
                )
    elif faded.wavelengths is not None or faded.encoding != encoding:
        raise OldfilmError(
            f"{faded.name} is not {encoding} RGB like the codebook's other faded frames: "
            "convert it, or give it a codebook of its own."
        )


def _sample(
    good: Capture,
    faded: Capture,
    pair: Pair,
    usable: np.ndarray,
    wavelengths: np.ndarray | None,
    stride: int,
    rng: Generator,
) -> tuple[np.ndarray, ...]:
    """Equation 2, in random order: good spectra, faded spectra, and a count of 1 for each."""
    places = np.flatnonzero(usable[:, ::stride])
    rng.shuffle(places)
    rows, columns = np.divmod(places[:_MOST_CODEWORDS], len(usable[0, ::stride]))
    columns *= stride
    x, y = np.array(pair.source.matrix) @ [columns, rows, np.ones(len(rows))]
    spectra = [good.between(y, x), faded.at(rows, columns)]
    for n, capture in enumerate((good, faded)):
        if wavelengths is not None and capture.wavelengths is not None:
            spectra[n] = _mended(resample(spectra[n], capture.wavelengths, wavelengths))
    sound = np.all(
        [np.isfinite(s).all(1) if wavelengths is None else soundness(s, 1) for s in spectra], 0
    )
    if not sound.any():
        raise OldfilmError(
            f"No pixel of {faded.name} is left to make a codeword: "
            "lower the stride, and check that cubes hold reflectance from 0 to 1."
        )
    return spectra[0][sound], spectra[1][sound], np.ones(sound.sum(), np.float32)


def _mended(spectra: np.ndarray) -> np.ndarray:
    """A band that is dead in every pixel takes its neighbour's values, or no codeword is left."""
    live = np.flatnonzero(np.isfinite(spectra).any(0))
    if not len(live):
        return spectra
    return spectra[:, live[np.abs(np.arange(spectra.shape[1])[:, None] - live).argmin(1)]]


def _noise(spectra: np.ndarray) -> np.ndarray:
    """The sensor's noise in each band: what a few smooth components leave of the darker spectra."""
    dark = spectra[spectra.mean(1) <= np.median(spectra.mean(1))]
    signal = principal_axes(dark)[: min(10, spectra.shape[1] // 2)]
    return (dark - dark @ signal.T @ signal).std(0)
