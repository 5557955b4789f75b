from oldfilm import gpu_check
from oldfilm.stages import Restore
from oldfilm.stages.protocol import Change


def run(tmp_path, capsys):
    words = ["--device", "cpu", "--frames", "3", "--matcher", str(tmp_path)]
    return gpu_check.main(words, ((64, 48),)), capsys.readouterr().out


def test_each_stage_is_compared_timed_and_profiled_or_named_as_left_out(tmp_path, capsys):
    code, said = run(tmp_path, capsys)
    assert code == 0 and "colourise is not checked" in said and "aten::" in said
    assert all(f"{name} at 64x48 agrees" in said for name in ("repair", "enhance"))


def test_a_device_that_gives_other_pixels_fails(tmp_path, capsys, monkeypatch):
    offsets = iter(range(99))

    def drifting(self, frames, device):
        offset = next(offsets) / 50
        return [Change(frame * 0 + offset, Change.none(frame).trace) for frame in frames]

    monkeypatch.setattr(Restore, "__call__", drifting)
    code, said = run(tmp_path, capsys)
    assert code == 1 and "repair at 64x48 DISAGREES with the CPU (34 dB)" in said
