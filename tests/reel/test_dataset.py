import pytest

import oldfilm
from oldfilm import OldfilmError
from oldfilm.store.layer import Layer
from reels import Stopped, drive, order, read


def test_a_reel_is_lazy_labelled_and_read_only(scan, tmp_path, monkeypatch):
    package, _ = drive(order(scan, tmp_path, fps=6))
    reads, real = [], Layer.read
    monkeypatch.setattr(Layer, "read", lambda own, n, *r: reads.append(n) or real(own, n, *r))
    reel = oldfilm.open_reel("reel", tmp_path / "work")
    assert set(reel) == {"scan", "restored", "defects"} and reel.result == "restored"
    assert reel.shot.values.tolist() == [0] * 4 + [1] * 4 and reads == []
    frame = reel.set_xindex("timecode").sel(timecode="00:00:01:01")
    assert (frame.restored.values == read(package / "data/reel.mkv")[7]).all() and reads == [7]
    assert reel.defects.astype(bool).groupby("shot").sum(...).values.tolist() == [64, 64]
    assert (reel.scan[1:7:2, ::-3, 5].values == read(scan)[1:7:2, ::-3, 5]).all()
    reel.scan[0] = 0
    assert oldfilm.open_reel("reel", tmp_path / "work").scan[0].any()


def test_a_lost_or_unfinished_frame_is_an_error_and_not_black(scan, tmp_path):
    with pytest.raises(Stopped):
        drive(order(scan, tmp_path), "check restored")
    (tmp_path / "work/reel/reel.zarr/scan/c.2.0.0.0").unlink()
    (tmp_path / "work/reel/receipts/restored/4-8.receipt.json").unlink()
    reel = oldfilm.open_reel("reel", tmp_path / "work")
    assert reel.restored[:4].any()
    for frames, cause in (reel.scan, "Frame 2 .* missing"), (reel.defects[5], "not finished"):
        with pytest.raises(OldfilmError, match=cause):
            frames.load()
