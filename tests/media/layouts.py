"""Every layout that is read, and a check of one direct command on it with each kind of output."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest

import oldfilm
from media.reels import info_for, picture
from oldfilm import OldfilmError, media
from oldfilm.imaging.colour import in_colour, luma, to_rgb
from oldfilm.imaging.picture import Picture
from oldfilm.media.frames.sequence import format_of
from reels import native

WIDTH, HEIGHT = 48, 36
VIDEOS, STILLS = (".mkv", ".avi", ".mp4", ".mov"), (".png", ".tif", ".dpx", ".exr", ".cin")


@dataclass(frozen=True)
class Layout:
    suffix: str
    picture: Picture

    def __str__(self):
        return f"{self.suffix[1:]}-{self.picture.pixel_format}"

    def write(self, folder, rgb):
        """A scan of these RGB frames, with a ramp in any alpha channel."""
        folder.mkdir()
        frames = [native(frame, self.picture) for frame in rgb]
        for frame in frames if self.picture.alpha else ():
            frame[..., -1] = np.linspace(0, self.picture.peak, WIDTH)
        if self.suffix == ".mkv":
            media.write_master(folder / "scan.mkv", frames, info_for(self.picture), None)
            return folder / "scan.mkv"
        for number, frame in enumerate(frames):
            path = folder / f"{number}{self.suffix}"
            format_of(path).write(path, frame, self.picture, self._template(path))
        return folder

    def _template(self, path):
        """Cineon is written only over a file of its own, so this makes a black one."""
        if self.suffix != ".cin":
            return None
        head = bytearray(2048)
        head[:8] = bytes.fromhex("802a5fd7 00000800")
        head[193], head[681] = 3, 5
        for start in 198, 226, 254:
            head[start : start + 10] = b"\x0a\0" + WIDTH.to_bytes(4) + HEIGHT.to_bytes(4)
        path.write_bytes(head + bytes(4 * WIDTH * HEIGHT))
        return path


def _layouts(suffix, depths, models=("grey", "rgb"), alphas=(False, True), **more):
    return [
        Layout(suffix, picture(WIDTH, HEIGHT, model, depth, alpha=alpha, **more))
        for depth, model, alpha in product(depths, models, alphas)
    ]


LAYOUTS = [
    *_layouts(".png", (8, 16)),
    *_layouts(".tif", (8, 10, 12, 14, 16)),
    *_layouts(".tif", (16, 32), floating=True),
    *_layouts(".exr", (16, 32), floating=True),
    *_layouts(".dpx", (8, 10, 12, 16), ["grey"], [False]),
    *_layouts(".dpx", (8, 10, 12, 16), ["rgb"]),
    *_layouts(".cin", [10], ["rgb"], [False]),
    *_layouts(".mkv", (8, 10, 16)),
    *_layouts(".mkv", (8, 10, 16), ["yuv"]),
    *_layouts(".mkv", (8, 10), ["yuv"], [False], chroma_block=(2, 2)),
    *_layouts(".mkv", (8, 10), ["yuv"], [False], chroma_block=(1, 2)),
    *_layouts(".mkv", [8], ["yuv"], [False], chroma_block=(1, 4)),
]


def opened(path):
    """A scan's picture, its frames as RGB, and its alpha from 0 to 1, if it has any."""
    scan = media.open_scan(path, alone=path.is_file())
    found, frames = scan.info.picture, np.array(list(scan.frames()))
    rgb = np.array([to_rgb(frame, found) for frame in frames])
    return found, rgb, frames[..., -1] / found.peak if found.alpha else None


def can_hold(suffix, given, source):
    """The table under "Written" in docs/formats.md."""
    if given.floating:
        return suffix in ("", ".exr", ".tif")
    return {
        ".mp4": given.bit_depth <= 10 and not given.alpha,
        ".mov": given.bit_depth <= 10 and not given.alpha,
        ".dpx": not (given.alpha and given.model == "grey"),
        ".cin": source == ".cin",
        ".exr": False,
    }.get(suffix, True)


def assert_refused(command, scan, out):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(OldfilmError) as refusal:
        patch.setattr(media.Scan, "frames", lambda _: pytest.fail("The work was begun."))
        command(scan, out)
    said = str(refusal.value)
    assert str(scan) in said and ": " in said and said.endswith(".") and ". " not in said
    assert not out.exists()


def assert_outputs(command, scan, folder, suffixes, *, colours=False, shift=0):
    """Write a folder of frames, which is returned as RGB, then the same to each other output."""
    given, before, alpha = opened(scan)
    given = in_colour(given) if colours else given
    source, expected = media.open_scan(scan).files[0], None
    folder.mkdir()
    for suffix in "", *suffixes:
        out, path = folder / f"out{suffix}", source if suffix in STILLS else scan
        if not can_hold(suffix, given, source.suffix):
            assert_refused(command, path, out)
            continue
        assert command(path, out) == out
        found, rgb, found_alpha = opened(out)
        expected = rgb if expected is None else expected
        assert rgb.shape == before.shape, suffix
        assert found.floating == given.floating and found.bit_depth >= given.bit_depth, suffix
        assert found.alpha == given.alpha, suffix
        assert alpha is None or np.allclose(
            found_alpha[:, :, shift:], alpha[:, :, : given.width - shift], atol=1e-3
        ), suffix
        if suffix in (".mp4", ".mov") or given.model == "yuv":
            assert np.abs(rgb.clip(0, 1) - expected.clip(0, 1)).mean() < 0.02, suffix
        else:
            # AVI has no tag to say that deep grey with alpha is stored as RGBA.
            assert found.model == given.model or (suffix == ".avi" and given.alpha), suffix
            np.testing.assert_allclose(rgb, expected, atol=1e-4, err_msg=suffix)
    return before, expected


def assert_only_dirt_is_changed(before, after):
    assert np.mean(np.abs(luma(np.vstack(after - before))) < 0.01) > 0.9


def assert_only_colour_is_added(before, after):
    assert np.abs(luma(np.vstack(after)) - luma(np.vstack(before))).mean() < 0.01
    assert np.ptp(after, axis=-1).mean() > np.ptp(before, axis=-1).mean() + 0.01


def assert_aged(before, after):
    assert np.abs(after - before).mean() > 0.002
    assert np.corrcoef(before.ravel(), after.ravel())[0, 1] > 0.5


def assert_described(scan, folder):
    """`inspect`, `shots` and `evaluate` agree with the frames."""
    found, rgb, _ = opened(scan)
    facts = oldfilm.inspect(scan)
    stated = [facts[name] for name in ("frames", "height", "width", "channels", "bit_depth")]
    assert stated == [len(rgb), *found.shape, found.bit_depth]
    assert [n for shot in oldfilm.find_shots(scan) for n in shot.frames] == list(range(len(rgb)))
    scores = oldfilm.evaluate(scan, scan, folder / "charts")
    assert (scores["frames"], scores["dE"], scores["ssim"]) == (len(rgb), 0, 1)
    assert media.describe(folder / "charts/difference.png")["width"] >= found.width
