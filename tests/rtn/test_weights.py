import json
import os

import psutil
import pytest
import torch
from safetensors.torch import load_file, save_file

from oldfilm.errors import OldfilmError
from oldfilm.rtn import DETECTOR_WEIGHTS, SHIPPED_WEIGHTS, weights


def with_config(path, tensors=None, **changes):
    config = json.dumps(weights.read_record()["config"] | changes)
    save_file(tensors or {"x": torch.zeros(1)}, path, {"config": config})


def not_finite(path):
    state = load_file(SHIPPED_WEIGHTS)
    state["head.bias"][0] = torch.nan
    with_config(path, state)


def oversized(path):
    path.write_bytes(SHIPPED_WEIGHTS.read_bytes())
    os.truncate(path, 10**9)


FAULTS = {
    "empty": lambda path: path.touch(),
    "cut short": lambda path: path.write_bytes(SHIPPED_WEIGHTS.read_bytes()[:100_000]),
    "foreign": lambda path: save_file({"x": torch.zeros(1)}, path),
    "not JSON": lambda path: save_file({"x": torch.zeros(1)}, path, {"config": "pt"}),
    "a detector": lambda path: path.write_bytes(DETECTOR_WEIGHTS["blotches"].read_bytes()),
    "absurd": lambda path: with_config(path, state=40_000, blocks=10**9),
    "huge": lambda path: with_config(path, state=1024, detail=1024, attention=960, blocks=30),
    "no heads": lambda path: with_config(path, heads=0),
    "not finite": not_finite,
    "oversized": oversized,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_file_gets_one_sentence_and_no_network(fault, tmp_path):
    FAULTS[fault](path := tmp_path / "bad.safetensors")
    before = psutil.Process().memory_info().rss
    with pytest.raises(OldfilmError, match=r"bad.safetensors is .*: give those\.$") as refusal:
        weights.load(path)
    assert refusal.traceback  # It keeps alive whatever was built.
    assert psutil.Process().memory_info().rss < before + 100_000_000
