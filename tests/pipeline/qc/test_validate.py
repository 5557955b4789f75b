"""Each expectation, proved by putting its fault into a real store."""

import wave

import cv2
import numpy as np
import pandas as pd
import pytest

import oldfilm
from oldfilm import ReelHeld
from oldfilm.compute.threads import Threads
from oldfilm.pipeline.intake.register import registered
from oldfilm.pipeline.qc.validate import judge, validate
from oldfilm.pipeline.run import check_layer, publish
from oldfilm.schemas.manifest import Verdict
from oldfilm.schemas.recipe import Limits
from oldfilm.stages.protocol import Change
from oldfilm.stages.restore import Restore
from oldfilm.store.layer import Layer
from reels import drive, make_scan, order, run_until, shot, speckled

FAULTS = {
    "black": lambda frames: frames[3] * 0,
    "frozen": lambda frames: frames[2],
    "non_finite": lambda frames: np.where(frames[3] > 0.7, np.nan, frames[3]),
    "shift": lambda frames: np.roll(frames[3], 1, axis=0),
    "out_of_step": lambda frames: frames[4],
    "change": lambda frames: frames[3][..., ::-1],
    "added_flicker": lambda frames: frames[3] * np.float32(0.85),
    "defect_area": lambda frames: frames[3],
}


def failures(reel, layer):
    return {(f.check, f.shot): f.frames for f in reel.need(Verdict, layer).findings}


@pytest.mark.parametrize("check", FAULTS)
def test_a_faulty_stage_holds_the_reel(check, scan, tmp_path, monkeypatch):
    def faulty(self, frames, device, wanted):
        for n, frame in enumerate(frames):
            result = FAULTS[check](frames) if n == 3 else frame
            marked = 255 * (n == 3 and check == "defect_area")
            yield Change(result - frame, np.full(frame.shape[:2], marked, np.uint8))

    monkeypatch.setattr(Restore, "__call__", faulty)
    others = [{"start": 0, "stop": 8, "mode": "off"}, {"start": 16, "stop": 24, "mode": "off"}]
    with registered(order(scan, tmp_path, shots=others)) as reel:
        plan = run_until(reel, "check restored")
        with pytest.raises(ReelHeld, match=r"street is held .* shot 1, frame"):
            validate(plan, *plan.steps)
        found = failures(reel, "restored")
        assert 11 in found[check, 1] and {shot for _, shot in found} == {1}
        with pytest.raises(ReelHeld, match="has not passed"):
            publish(plan, Threads())
    assert not (tmp_path / "archive").exists()
    assert "held" in reel.report.read_text()
    [state] = oldfilm.status("street", tmp_path / "work")
    assert (state.state, [s.state for s in state.shots]) == ("held", ["done", "failed", "done"])


def lose(store, layer):
    next((store / layer).glob("c.11.*")).unlink()


def alter(store, layer):
    frame = Layer(store, layer).read(11)
    frame[40, 40] ^= 1
    Layer(store, layer).write(11, frame)


@pytest.mark.parametrize(("check", "harm"), [("missing", lose), ("altered", alter)])
@pytest.mark.parametrize(("layer", "redone"), [("scan", []), ("restored", [1]), ("defects", [1])])
def test_a_harmed_store_is_caught_and_then_healed(check, harm, layer, redone, scan, tmp_path):
    with registered(order(scan, tmp_path)) as reel:
        plan = run_until(reel, "check restored")
        harm(reel.store, layer)
        with pytest.raises(ReelHeld, match="shot 1, frame 11: "):
            check_layer(Threads(), plan, None if layer == "scan" else plan.steps[0])
    assert failures(reel, "scan" if layer == "scan" else "restored") == {(check, 1): (11,)}
    package, done = drive(order(scan, tmp_path))
    assert done == redone and oldfilm.verify(package) == []


def test_short_tables_and_unmeasured_values_fail():
    row = {"shot": 0, "missing": 0, "altered": 0, "non_finite": 0, "sound_overrun": 0}
    row["unclear_picture"] = 0
    table = pd.DataFrame([row | {"frame": n, "least_contrast": 0.2} for n in range(4)])

    def failed(table):
        return {check for check, ok in judge(table, "scan", 4, Limits())[0].items() if not ok}

    assert failed(table) == set()
    assert failed(table[:3]) == failed(table[:0]) == {"frame_count"}
    assert failed(table.assign(altered=[0, np.nan, 0, 0])) == {"altered"}


def test_a_blank_scan_is_held(tmp_path):
    scan = make_scan(tmp_path / "lamp off.mkv", [shot(0)[0] * 0] * 4)
    with pytest.raises(ReelHeld, match="every frame is blank"):
        drive(order(scan, tmp_path))


def test_long_sound_holds_the_reel_until_the_limit_is_raised(tmp_path):
    scan = make_scan(tmp_path / "talkie.mkv", shot(0))
    with wave.open(str(tmp_path / "talkie.wav"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(range(200)) * 240)
    with pytest.raises(ReelHeld, match="sound outlasts"):
        drive(order(scan, tmp_path, mode="off"))
    package, _ = drive(order(scan, tmp_path, limits={"sound_overrun": 3}))
    carried = package / "data" / "sidecars" / "talkie.wav"
    assert carried.read_bytes() == (tmp_path / "talkie.wav").read_bytes()


@pytest.mark.parametrize("mode", ["repair", "enhance"])
def test_fades_intertitles_repeats_flashes_and_dirty_leader_pass(mode, tmp_path):
    black = np.zeros_like(shot(0)[0])
    title = cv2.putText(np.uint8(black), "THE END", (8, 52), 0, 0.8, (235,) * 3) / np.float32(255)
    fade = [frame * np.float32(1 - n / 9) for n, frame in enumerate(shot(0, 10))]
    repeats = [frame for frame in speckled(shot(1, 5)) for _ in range(2)]
    flash = [*shot(2)[:4], black + 1, *shot(2)[4:]]
    frames = [*fade, *[black] * 4, *speckled([black] * 5), *[title] * 6, *repeats, *flash]
    frames += speckled([shot(3)[0]] * 6)  # A freeze frame: nothing moves but its dirt.
    package, _ = drive(order(make_scan(tmp_path / "odd.mkv", frames), tmp_path, mode=mode))
    assert oldfilm.inspect(package / "data" / "odd.mkv")["frames"] == len(frames)


def test_each_finding_quotes_its_own_shots_worst_value():
    table = pd.DataFrame({"frame": [0, 1], "shot": [0, 1], "missing": 0, "change": [0.2, 0.3]})
    findings = judge(table, "restored", 2, Limits())[1]
    reasons = [finding.reason for finding in findings if finding.check == "change"]
    assert [reason.split("(")[1][:3] for reason in reasons] == ["0.2", "0.3"]


def test_repeats_under_a_transfers_noise_may_come_out_alike(tmp_path, monkeypatch):
    def copy_originals(self, frames, device, wanted):
        for n, frame in enumerate(frames):
            yield Change(frames[n - n % 2] - frame, Change.none(frame).trace)

    monkeypatch.setattr(Restore, "__call__", copy_originals)
    noise = np.random.default_rng(0).normal(0, 0.003, (7, 94, 126, 1)).astype("f4")
    frames = list(np.repeat(shot(0, 4), 2, 0)[:7] + noise)
    assert drive(order(make_scan(tmp_path / "s.mkv", frames), tmp_path))[0].exists()
