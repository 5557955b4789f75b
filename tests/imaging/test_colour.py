import numpy as np
import pytest

from oldfilm.imaging.colour import add_change, to_rgb
from oldfilm.imaging.picture import Picture

PICTURES = [
    Picture(13, 9, "grey", 8, "gray"),
    Picture(13, 9, "grey", 16, "ya16le", alpha=True),
    Picture(13, 9, "rgb", 10, "gbrp10le"),
    Picture(13, 9, "rgb", 16, "rgba64le", alpha=True),
    Picture(13, 9, "yuv", 8, "yuv420p", chroma_block=(2, 2)),
    Picture(13, 9, "yuv", 10, "yuv422p10le", chroma_block=(1, 2), matrix="bt709"),
    Picture(13, 9, "yuv", 8, "yuvj444p", range="full"),
]


def random_frame(rng, picture):
    frame = rng.integers(2**picture.bit_depth, size=picture.shape, dtype=picture.dtype)
    rows, columns = picture.chroma_block
    frame[..., 1:] = frame[::rows, ::columns, 1:].repeat(rows, 0).repeat(columns, 1)[:9, :13]
    return frame


@pytest.mark.parametrize(
    ("matrix", "red"), [("smpte170m", (81, 90, 240)), ("bt709", (63, 102, 240))]
)
def test_the_red_of_the_colour_bars_is_red(matrix, red):
    picture = Picture(1, 1, "yuv", 8, "yuv444p", matrix=matrix)
    assert to_rgb(np.uint8([[red]]), picture)[0, 0] == pytest.approx([1, 0, 0], abs=0.005)


@pytest.mark.parametrize("picture", PICTURES, ids=lambda picture: picture.pixel_format)
@pytest.mark.parametrize("seed", range(3))
def test_only_changed_pixels_change(picture, seed):
    rng = np.random.default_rng(seed)
    frame, change = random_frame(rng, picture), np.zeros((9, 13, 3), np.float32)
    change[4:, 8:] = rng.normal(0, 0.3, (5, 5, 3))
    result = add_change(frame, change, picture)
    assert (result[:4] == frame[:4]).all() and (result[:, :8] == frame[:, :8]).all()
    assert (result != frame).any() and result.max() < 2**picture.bit_depth
    assert (result[..., picture.colours :] == frame[..., picture.colours :]).all()
    rows, columns = picture.chroma_block
    blocks = result[::rows, ::columns, 1:].repeat(rows, 0).repeat(columns, 1)[:9, :13]
    assert (result[..., 1:] == blocks).all()


@pytest.mark.parametrize("picture", PICTURES, ids=lambda picture: picture.pixel_format)
def test_a_change_arrives_to_within_rounding(picture):
    frame = np.full(picture.shape, 2 ** (picture.bit_depth - 1), picture.dtype)
    step = np.float32([0.1] * 3 if picture.model == "grey" else [0.1, -0.2, 0.05])
    result = add_change(frame, np.tile(step, (9, 13, 1)), picture)
    moved = to_rgb(result, picture) - to_rgb(frame, picture)
    assert np.abs(moved - step).max() < 2 / 2**picture.bit_depth
