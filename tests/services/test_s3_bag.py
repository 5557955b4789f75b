"""Spoiled packages in S3."""

import pytest

from oldfilm.store.bag import is_complete, verify
from reels import add_frames, drive, order
from store.damage import emptied, without


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (emptied, "manifest-sha256.txt is empty or malformed"),
        (without("data/reel.mkv"), "data/reel.mkv is missing"),
    ],
)
def test_a_gutted_package_is_not_intact(bucket, tmp_path, spoil, problem):
    package, _ = drive(order(add_frames(tmp_path / "reel", range(2)), bucket, fps=2, mode="off"))
    assert verify(package) == [] and is_complete(package)
    spoil(package)
    assert problem in verify(package) and not is_complete(package)
