"""Every format, depth and channel layout, through each direct command to each kind of output."""

from functools import partial

import cv2
import numpy as np
import pytest

import oldfilm
from codebook.films import error, scene
from media import layouts
from media.layouts import HEIGHT, LAYOUTS, STILLS, VIDEOS, WIDTH, assert_outputs
from oldfilm.codebook import Capture, build
from oldfilm.imaging.colour import luma
from oldfilm.imaging.resampling import rigid
from oldfilm.stages import Stabilise
from oldfilm.stages.protocol import Change
from oldfilm.training.fading import fade

SCENE = cv2.GaussianBlur(scene(1), (0, 0), 1.5)

pytestmark = pytest.mark.parametrize("layout", LAYOUTS, ids=str)


def pan(picture):
    return [np.ascontiguousarray(picture[40 : 40 + HEIGHT, x : x + WIDTH]) for x in (60, 61, 62)]


def results(command, layout, frames, folder, **options):
    """Before and after, for a reel written to each video and for one frame to each still."""
    reel, still = layout.write(folder / "reel", frames), layout.write(folder / "still", frames[:1])
    return [
        assert_outputs(command, reel, folder / "videos", VIDEOS, **options),
        assert_outputs(command, still, folder / "stills", STILLS, **options),
    ]


@pytest.fixture(scope="module")
def codebooks(tmp_path_factory):
    """For display-ready frames, and for log ones."""
    folder, faded = tmp_path_factory.mktemp("books"), fade(SCENE, seed=1)
    for encoding in "srgb", "log":
        pair = Capture("good", SCENE, encoding=encoding), Capture("faded", faded, encoding=encoding)
        build([pair]).save(folder / encoding)
    return folder


def test_restore(layout, tmp_path):
    clean, dirty = pan(SCENE), pan(SCENE)
    cv2.circle(dirty[1], (20, 18), 2, (0, 0, 0), -1)
    reel, still = results(partial(oldfilm.restore, fps=24), layout, dirty, tmp_path)
    for before, after in reel, still:
        layouts.assert_only_dirt_is_changed(before, after)
    assert abs(luma(reel[1][1])[18, 20] - luma(clean[1])[18, 20]) < 0.1


def test_stabilise(layout, tmp_path):
    """A pan this short is left as it is, so the movement is given."""

    def shift(self, frames, device, wanted):
        return (Change.none(f)._replace(transform=rigid(4, 0, 0, f.shape[1::-1])) for f in frames)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Stabilise, "__call__", shift)
        both = results(partial(oldfilm.stabilise, fps=24), layout, pan(SCENE), tmp_path, shift=4)
    for before, after in both:
        assert np.abs(after[:, :, 4:] - before[:, :, :-4]).mean() < 0.005


def test_unfade(layout, codebooks, tmp_path):
    book = codebooks / ("log" if layout.suffix == ".cin" else "srgb")
    command, faded = partial(oldfilm.unfade, codebook=book, fps=24), pan(fade(SCENE, seed=1))
    if layout.picture.model == "grey":
        layouts.assert_refused(command, layout.write(tmp_path / "reel", faded), tmp_path / "out")
        return
    for before, after in results(command, layout, faded, tmp_path):
        assert error(after[0], pan(SCENE)[0]) < error(before[0], pan(SCENE)[0]) / 2


def test_colourise(layout, matcher, tmp_path):
    frames = pan(SCENE)[:2]
    cv2.imwrite(str(tmp_path / "key.png"), np.uint8(255 * frames[0][..., ::-1]))
    command = partial(oldfilm.colourise, keys=tmp_path / "key.png", fps=24, matcher=matcher)
    grey = [np.dstack([luma(frame)] * 3) for frame in frames]
    for before, after in results(command, layout, grey, tmp_path, colours=True):
        layouts.assert_only_colour_is_added(before, after)


def test_degrade(layout, tmp_path):
    for before, after in results(partial(oldfilm.degrade, fps=24), layout, pan(SCENE), tmp_path):
        layouts.assert_aged(before, after)


def test_inspect_shots_and_evaluate(layout, tmp_path):
    layouts.assert_described(layout.write(tmp_path / "reel", pan(SCENE)), tmp_path)
