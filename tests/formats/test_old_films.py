"""A few frames of every film under `old_film` in the samples, through each direct command."""

import os
import shutil
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest

import oldfilm
from codebook.films import photo, rgb_book
from media import layouts
from media.layouts import assert_outputs, opened
from oldfilm import media
from oldfilm.imaging.chroma import chroma_of, is_full_colour, painted
from oldfilm.imaging.colour import luma

SAMPLES = os.environ.get("OLDFILM_SAMPLES")
FILMS = sorted(Path(SAMPLES, "old_film").iterdir()) if SAMPLES else []


@pytest.fixture(params=FILMS, ids=lambda film: film.name)
def film(request, tmp_path):
    """Two frames in the film's own format: copies of its files, or its samples as FFV1."""
    scan = media.open_scan(request.param, allow_gaps=True)
    if scan.info.kind == "video":
        frames = islice(scan.frames(), 2)
        media.write_master(tmp_path / "film.mkv", frames, scan.info, None)
        return tmp_path / "film.mkv"
    (tmp_path / "film").mkdir()
    for file in scan.files[:2]:
        shutil.copy(file, tmp_path / "film")
    return tmp_path / "film"


def test_restore(film, tmp_path):
    command = partial(oldfilm.restore, fps=18)
    before, after = assert_outputs(command, film, tmp_path / "out", [".mkv"])
    assert np.abs(after - before).mean() < 0.05


def test_stabilise(film, tmp_path):
    command = partial(oldfilm.stabilise, camera="lock", fps=18)
    before, after = assert_outputs(command, film, tmp_path / "out", [])
    assert np.abs(after[1] - after[0]).mean() <= 1.05 * np.abs(before[1] - before[0]).mean()


def test_degrade(film, tmp_path):
    command = partial(oldfilm.degrade, fps=18)
    layouts.assert_aged(*assert_outputs(command, film, tmp_path / "out", [".mp4"]))


def test_unfade(film, tmp_path):
    rgb_book().save(tmp_path / "book")
    command = partial(oldfilm.unfade, codebook=tmp_path / "book")
    if opened(film)[0].model == "grey":
        layouts.assert_refused(command, film, tmp_path / "out")
        return
    before, after = assert_outputs(command, film, tmp_path / "out", [])
    assert np.corrcoef(luma(before[0]).ravel(), luma(after[0]).ravel())[0, 1] > 0.9


def test_colourise(film, matcher, tmp_path):
    first = opened(film)[1][0].clip(0, 1)
    colours = cv2.resize(photo("astronaut"), first.shape[1::-1])
    key = painted(luma(first), chroma_of(cv2.GaussianBlur(colours, (0, 0), 9)))
    cv2.imwrite(str(tmp_path / "key.png"), np.uint8(255 * key.clip(0, 1)[..., ::-1]))
    command = partial(oldfilm.colourise, keys=tmp_path / "key.png", matcher=matcher)
    if is_full_colour(first):
        with pytest.raises(oldfilm.OldfilmError, match="already in full colour"):
            command(film, tmp_path / "out")
        return
    before, after = assert_outputs(command, film, tmp_path / "out", [], colours=True)
    assert np.abs(luma(after[0]) - luma(first)).mean() < 0.01
    assert np.abs(after[0] - key).mean() < np.abs(before[0] - key).mean()


def test_inspect_shots_and_evaluate(film, tmp_path):
    layouts.assert_described(film, tmp_path)
