import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from oldfilm import OldfilmError
from oldfilm.store.layer import FrameLost, Layer
from oldfilm.store.lease import Lease, take_lease
from oldfilm.store.versions import ArchiveVersions
from reels import RGB10


@pytest.fixture
def layer(tmp_path):
    return Layer.for_pictures(tmp_path / "reel.zarr", "scan", 32, RGB10)


def test_concurrent_writers_lose_no_frame(layer):
    frames = np.random.default_rng(0).integers(1024, size=(32, *RGB10.shape), dtype=np.uint16)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: Layer(layer.store, "scan").write(n, frames[n]), range(32)))
    assert all((layer.read(n) == frames[n]).all() for n in range(32))


def test_a_black_frame_is_not_a_missing_one(layer):
    layer.write(0, np.zeros(RGB10.shape, np.uint16))
    assert not layer.read(0).any()
    with pytest.raises(FrameLost, match="Frame 1 "):
        layer.read(1)


def test_any_flipped_bit_is_noticed(layer):
    rng = np.random.default_rng(0)
    layer.write(0, rng.integers(1024, size=RGB10.shape, dtype=np.uint16))
    chunk = layer.store / "scan" / "c.0.0.0.0"
    good = chunk.read_bytes()
    for place in rng.integers(len(good), size=20):
        chunk.write_bytes(good[:place] + bytes([good[place] ^ 4]) + good[place + 1 :])
        with pytest.raises(FrameLost):
            layer.read(0)


@pytest.mark.parametrize(("number", "dtype"), [(32, np.uint16), (-1, np.uint16), (0, np.float32)])
def test_a_write_that_zarr_would_mangle_is_refused(layer, number, dtype):
    with pytest.raises(ValueError, match="does not fit"):
        layer.write(number, np.zeros(RGB10.shape, dtype))


def chunk_files(layer):
    return {path.name: path.read_bytes() for path in (layer.store / layer.name).glob("c.*")}


@pytest.mark.parametrize("dtype", ["u1", "<u2", "<f2", "<f4"])
@pytest.mark.parametrize(
    ("shape", "rows"),
    [
        *[((43, 73, channels), None) for channels in (1, 2, 3, 4)],
        ((1, 1, 3), None),
        ((4, 1, 3), None),
        ((43, 73), None),
        ((43, 73), 8),
        ((43, 73, 5), 8),
    ],
)
def test_any_rows_of_any_layout_read_back_as_written(tmp_path, shape, rows, dtype):
    sizes, dtype = dict(zip("fyxc", (1, *shape), strict=False)), np.dtype(dtype)
    layer = Layer.require(tmp_path, "a", sizes, dtype, {}, rows)
    noise = np.random.default_rng(0).bytes(np.prod(shape) * dtype.itemsize)
    frame = np.frombuffer(noise, dtype).reshape(shape)[::-1]
    layer.write(0, frame)
    for window in slice(None), slice(5, 19), slice(8, 16), slice(41, None), slice(9, 9):
        found = layer.read(0, window)
        assert found.tobytes() == frame[window].tobytes() and found.shape == frame[window].shape
        assert found.flags.writeable and found.flags.c_contiguous


@pytest.mark.parametrize("rows", [slice(4, 16), slice(8, 12)])
def test_rows_that_share_a_chunk_with_others_are_refused(tmp_path, rows):
    layer = Layer.require(tmp_path, "a", {"frame": 1, "y": 20, "x": 3}, np.dtype("u1"), {}, 8)
    with pytest.raises(ValueError, match="does not fit"):
        layer.write(0, np.ones((20, 3), "u1")[rows], rows)


def test_an_emptied_chunk_or_another_layers_is_noticed(layer):
    other = Layer.for_traces(layer.store, "mask", 1, RGB10)
    other.write(0, np.ones(RGB10.shape[:2], "u1"))
    for content in b"", bytes(4), *chunk_files(other).values():
        (layer.store / "scan" / "c.0.0.0.0").write_bytes(content)
        with pytest.raises(FrameLost):
            layer.read(0)


def test_a_killed_owner_loses_its_lease_and_its_workers_stop(tmp_path):
    script = (
        "import sys, pathlib; from oldfilm.store.lease import take_lease\n"
        "with take_lease(pathlib.Path(sys.argv[1])) as lease: print(lease.token); input()"
    )
    command = [sys.executable, "-uc", script, tmp_path]
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True) as owner:
        workers_copy = Lease(tmp_path, owner.stdout.readline().strip())
        workers_copy.check()
        with pytest.raises(OldfilmError, match="Another run"), take_lease(tmp_path):
            pass
        owner.kill()
    with pytest.raises(OldfilmError, match="has ended"):
        workers_copy.check()
    with take_lease(tmp_path) as successor:
        successor.check()
        with pytest.raises(OldfilmError, match="has ended"):
            workers_copy.check()


def test_a_version_appears_whole_and_is_never_replaced(tmp_path):
    archived_versions = ArchiveVersions(tmp_path / "reel")
    with pytest.raises(KeyboardInterrupt), archived_versions.publishing(1) as draft:
        (draft / "half").touch()
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())

    (archived_versions.folder / ".v1.claim" / "draft" / "left by a killed run").mkdir(parents=True)
    with archived_versions.publishing(1) as draft:
        (draft / "whole").touch()
        assert archived_versions.latest() is None
        with pytest.raises(OldfilmError, match="Another run"), archived_versions.publishing(1):
            pass
    with pytest.raises(OldfilmError, match="just published"), archived_versions.publishing(1):
        pass
    assert sorted(path.name for path in archived_versions.folder.rglob("*")) == ["v1", "whole"]
