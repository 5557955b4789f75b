"""A restorer's regions, through the real steps. A stand-in restores, unless a test says not."""

import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

import oldfilm
from oldfilm import OldfilmError, Recipe
from oldfilm.api.direct import treated
from oldfilm.imaging.colour import to_rgb
from oldfilm.imaging.flicker import TERMS, apply_gain
from oldfilm.imaging.picture import Picture
from oldfilm.media import open_scan
from oldfilm.pipeline.intake.rerun import Rerun
from oldfilm.reel.corrections import Corrector
from oldfilm.reel.dataset import dataset_of
from oldfilm.schemas.manifest import Manifest
from oldfilm.schemas.recipe import make_recipe
from oldfilm.stages import Restore, Stabilise, Unfade
from oldfilm.stages.protocol import Change
from oldfilm.store.versions import provenance
from reels import RGB10, delivered, drive, make_scan, order, psnr, read, shot
from transfers import repeated

BOX, INSIDE = [28, 18, 12, 10], np.s_[18:28, 28:40]
YUV420 = Picture(126, 94, "yuv", 8, "yuv420p", chroma_block=(2, 2))


def darken_two_patches(self, frames, device, wanted):
    for frame in list(frames)[wanted]:
        change = Change.none(frame)
        for patch in np.s_[21:26, 31:36], np.s_[60:64, 80:84]:
            change.rgb[patch], change.trace[patch] = (-0.1, -0.05, -0.1), 255
        yield change


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setattr(Restore, "__call__", darken_two_patches)


def restored(folder, frames, *regions, picture=RGB10, **settings):
    """The scan's pixels, and those of `oldfilm restore` with these regions."""
    name = len(list(folder.iterdir()))
    scan = make_scan(folder / f"scan{name}.mkv", frames, picture)
    out = oldfilm.restore(scan, folder / f"out{name}.mkv", regions=regions, **settings)
    return read(scan), read(out)


def differing(first, second):
    return np.flatnonzero((first != second).any((1, 2, 3))).tolist()


@pytest.mark.parametrize("picture", [RGB10, YUV420])
def test_keep_gives_back_the_scans_own_bits_there_and_nowhere_else(picture, tmp_path, stand_in):
    region = {"start": 2, "stop": 4, "box": BOX, "action": "keep"}
    scan, plain = restored(tmp_path, shot(0, 5), picture=picture)
    _, result = restored(tmp_path, shot(0, 5), region, picture=picture)
    plain[2:4, *INSIDE] = scan[2:4, *INSIDE]
    assert (result == plain).all() and differing(result, scan) == [0, 1, 2, 3, 4]


def test_what_is_kept_is_still_deflickered_moved_and_unfaded(tmp_path, monkeypatch):
    gain = np.tile(np.random.default_rng(0).normal(0, 0.015, TERMS), (3, 1))

    def restore(self, frames, device, wanted):
        for frame, change in zip(
            frames, darken_two_patches(self, frames, device, wanted), strict=True
        ):
            yield change._replace(rgb=apply_gain(frame, gain) - frame + change.rgb * mending)

    def slide(self, frames, device, wanted):
        return (
            Change.none(f)._replace(transform=np.eye(2, 3) + np.eye(2, 3, 2) * 14) for f in frames
        )

    def tint(self, frames, device, wanted):
        return (Change.none(f)._replace(rgb=0.15 * f[..., ::-1] ** 2 - 0.05) for f in frames)

    for kind, call in (Restore, restore), (Stabilise, slide), (Unfade, tint):
        monkeypatch.setattr(kind, "__call__", call)
    monkeypatch.setattr(Unfade, "preflight", lambda *_: None)
    (book := tmp_path / "book").touch()
    scan, results = make_scan(tmp_path / "s.mkv", [0.8 * f for f in shot(0, 2)]), []
    for mending in 0, 1:
        region = {"start": 0, "box": [14, 18, 12, 10], "action": "keep"}
        recipe = Recipe(stabilise=True, codebook=book, regions=region)
        with treated(scan, out := tmp_path / f"{mending}.mkv", recipe):
            pass
        results.append(read(out).astype(int))
    errors = np.abs(results[0] - results[1])[:, *INSIDE].max((1, 2, 3))
    assert errors[0] <= 4 and errors[1] > 80


@pytest.mark.parametrize(
    ("marked", "covered", "least"),
    [(range(3, 4), range(3, 4), 32), (range(2, 5), range(2, 5), 30), (range(7), range(3, 4), 22)],
    ids=["one frame", "three frames", "a hair in the gate"],
)
def test_repair_takes_a_mark_out(marked, covered, least, tmp_path, stand_in):
    clean = [frame.clip(0, 1) for frame in shot(1, 7)]
    frames = [frame.copy() for frame in clean]
    for number in marked:
        cv2.line(frames[number], (62, 30), (66, 44), (0, 0, 0), 2)
    corners = [[58, 27], [64, 27], [70, 47], [63, 47]]
    region = {"start": covered.start, "stop": covered.stop, "polygon": corners, "action": "repair"}
    _, plain = restored(tmp_path, frames)
    _, result = restored(tmp_path, frames, region)
    assert differing(plain, result) == list(covered)
    near = np.s_[27:48, 58:71]
    before, after = (psnr(to_rgb(f[3], RGB10)[near], clean[3][near]) for f in (plain, result))
    assert before < 17 and after > least


def test_a_correction_reaches_its_repeats_in_a_real_transfer(tmp_path):
    frames = repeated(shot(2, 10), noise=0.001)
    cv2.imwrite(str(paint := tmp_path / "paint.png"), np.zeros((94, 126), np.uint8))
    regions = [
        {"start": 3, "box": BOX, "action": "repair"},
        {"start": 10, "box": BOX, "action": "replace", "retouched": paint},
    ]
    scan = make_scan(tmp_path / "tape.mkv", frames)
    with treated(scan, tmp_path / "out.mkv", Recipe(regions=regions)) as plan:
        store = dataset_of(plan)
        assert differing(store.restored.values, store.corrected.values) == [3, 4, 9, 10]


def test_corrections_change_and_compute_only_their_frames_and_outlast_the_store(
    scan, tmp_path, stand_in, monkeypatch
):
    first, _ = drive(order(scan, tmp_path))
    before, work, computed = delivered(first, tmp_path), tmp_path / "work", []
    real = Corrector.__call__
    monkeypatch.setattr(Corrector, "__call__", lambda c, n: computed.append(n) or real(c, n))
    painted = np.uint8(np.rint(before[20] / 1023 * 255))
    painted[40:44, 50:60] = 255, 0, 0
    cv2.imwrite(str(tmp_path / "painted.png"), painted[..., ::-1])
    cv2.imwrite(
        str(tmp_path / "mask.png"), np.pad(np.full((10, 12), 255, "u1"), [(18, 66), (28, 86)])
    )
    regions = [
        {"start": "00:00:00:09", "mask": tmp_path / "mask.png", "action": "keep"},
        {"start": 20, "retouched": tmp_path / "painted.png", "action": "replace", "by": "Bo"},
    ]
    with monkeypatch.context() as patch:
        patch.delattr(Restore, "__call__")
        second, _ = drive(Rerun("street", work, recipe=Recipe(regions=regions), by="Ann").request())
    after, record = delivered(second, tmp_path), provenance(second)
    assert sorted(computed) == differing(before, after) == [9, 20]
    assert record.shots == provenance(first).shots
    assert (after[9][INSIDE] == read(scan)[9][INSIDE]).all()
    assert (after[20, 40:44, 50:60] == (1023, 0, 0)).all()
    assert (after[20] != before[20]).any(-1).sum() == 40
    assert [region["by"] for region in record.recipe["regions"]] == ["Ann", "Bo"]
    assert "repairs withheld in frame 9 by Ann" in [n for e in record.events for n in e.notes]
    assert "person/Ann" in (second / "data/premis.xml").read_text()
    assert drive(order(scan, tmp_path, regions=[])) == (second, [])
    assert str(tmp_path) not in json.dumps(record.recipe) + str(record.events)

    shutil.rmtree(work / "street")
    for name in "mask.png", "painted.png":
        (tmp_path / name).unlink()
    third, _ = drive(Rerun("street", work, remove_regions=[1]).request())
    assert differing(before, delivered(third, tmp_path)) == [9]
    assert [region["by"] for region in provenance(third).recipe["regions"]] == ["Ann"]


def test_an_edited_recipe_file_leaves_a_restorers_regions_standing(scan, tmp_path):
    own, typed = ({"start": n, "box": BOX, "action": "keep"} for n in (1, 2))
    beside, info = Recipe(regions=[typed]), open_scan(scan).info
    memory = Manifest(
        scan=scan,
        destination=tmp_path,
        info=info,
        recipe=Recipe(regions=[typed, own | {"by": "Ann"}]),
        beside=beside.model_dump(mode="json", exclude_unset=True),
    )
    request = replace(order(scan, tmp_path), beside=Recipe(regions=[typed | {"start": 3}]))
    regions = request.recipe_for(memory, info, archived=True).regions
    assert [(region.start, region.by) for region in regions] == [(1, "Ann"), (3, "")]


@pytest.mark.parametrize(
    ("region", "cause"),
    [
        ("{start: 2, action: keep}", "one of box, polygon and mask"),
        ("{start: 2, stop: 2, action: keep, box: [1, 1, 5, 5]}", "start before it stops"),
        ("{start: 2, action: replace, box: [1, 1, 5, 5]}", "go together"),
        ("{start: 2, action: keep, box: [500, 1, 5, 5]}", "covers no pixel"),
        ("{start: 24, action: keep, box: [1, 1, 5, 5]}", "region at frame 24"),
        ("{start: 2, action: keep, mask: FOLDER/small.png}", "is 8x6"),
        ("{start: 2, action: keep, mask: FOLDER/absent.png}", "absent.png"),
        ("{start: 2", "give off, or such as"),
    ],
)
def test_a_region_that_cannot_apply_is_refused_with_its_cause(region, cause, scan, tmp_path):
    cv2.imwrite(str(tmp_path / "small.png"), np.zeros((6, 8), np.uint8))
    with pytest.raises(OldfilmError, match=cause):
        recipe = make_recipe(regions=region.replace("FOLDER", str(tmp_path)))
        oldfilm.restore(scan, tmp_path / "out.mkv", recipe=recipe)
