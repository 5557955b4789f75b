"""Each frame format and channel layout through one command. tests/formats has all the rest."""

from functools import partial

import pytest

import oldfilm
from media.layouts import HEIGHT, LAYOUTS, WIDTH, assert_only_dirt_is_changed, assert_outputs
from reels import shot

DEEPEST = {(layout.suffix, layout.picture.channels): layout for layout in LAYOUTS}


@pytest.mark.parametrize("layout", DEEPEST.values(), ids=str)
def test_frames_from_the_store_are_written_in_their_own_format(layout, tmp_path):
    scan = layout.write(tmp_path / "reel", shot(0, 1, HEIGHT, WIDTH))
    restore = partial(oldfilm.restore, fps=24)
    assert_only_dirt_is_changed(*assert_outputs(restore, scan, tmp_path / "out", []))
