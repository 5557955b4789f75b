"""What Amazon's S3 does, and SeaweedFS does not."""

import pickle
import random
import time

import numpy as np
import pytest

from amazon import Version, amazon
from oldfilm.errors import S3Fault
from oldfilm.schemas.location import location
from oldfilm.store import files
from oldfilm.store.layer import Layer
from oldfilm.store.s3_cache import file_tree
from oldfilm.store.versions import ArchiveVersions


@pytest.fixture
def bucket(monkeypatch):
    with amazon(monkeypatch) as found:
        yield found


def test_a_bucket_with_object_lock_takes_a_package_parts_and_frames(bucket, tmp_path):
    bucket.versioning = bucket.object_lock = True
    versions = ArchiveVersions(location("s3://film/reel"))
    with versions.publishing(1) as draft:
        (draft / "bagit.txt").write_text("a bag")
    assert versions.versions() == [1] and list(bucket.current()) == ["reel/v1/bagit.txt"]

    master = pickle.loads(pickle.dumps(location("s3://film/master")))  # As a worker gets it.
    master.fs.pipe_file(master.path, b"0123456789", chunksize=4)
    assert (master.read_bytes(), bucket.current()["master"].parts) == (b"0123456789", 3)
    layer = Layer.require(
        location("s3://film/store"), "a", {"frame": 1, "y": 2}, np.dtype("u1"), {}
    )
    layer.array[0] = 7
    assert layer.array[0].tolist() == [7, 7]


def test_a_large_download_survives_dropped_connections(bucket):
    body = random.Random(0).randbytes(51 << 20)
    bucket.add("in/reel.mkv", Version(body))
    bucket.drops = 2
    with file_tree(location("s3://film/in")) as tree:
        tree.fetch([scan := tree.path / "reel.mkv"])
        assert bucket.drops == 0 and scan.read_bytes() == body


def test_an_object_that_is_replaced_is_not_pieced_together(bucket, monkeypatch):
    monkeypatch.setattr(files, "_PART_BYTES", 2)
    bucket.add("in/reel.mkv", Version(b"first"))
    with file_tree(location("s3://film/in")) as tree, pytest.raises(S3Fault, match="changed"):
        bucket.add("in/reel.mkv", Version(b"the second"))
        tree.fetch([tree.path / "reel.mkv"])


def test_a_multipart_object_arrives_when_it_is_first_seen(bucket, tmp_path):
    def arrived(name):
        with file_tree(location("s3://film/in"), tmp_path) as tree:
            return tree.changed(tree.path / name)

    began = (now := time.time()) - 7200
    bucket.add("in/small", Version(b"one put", began))
    bucket.add("in/large", Version(b"many parts", began, parts=9))
    assert arrived("small") == pytest.approx(began, abs=1)
    assert now <= (first := arrived("large")) == arrived("large")
    bucket.add("in/large", Version(b"sent again", began, parts=9))
    assert arrived("large") > first


@pytest.mark.parametrize("allowed", [True, False])
def test_old_versions_are_removed_or_else_named(bucket, caplog, allowed):
    bucket.versioning, bucket.may_delete_versions = True, allowed
    for key in [f"work/{n}" for n in range(4)] * 2 + ["work2/other"]:
        bucket.add(key, Version(b"pixels"))
    bucket.add("work/0", Version(None))
    files.remove(location("s3://film/work"), old_versions=True)
    assert list(bucket.current()) == ["work2/other"]
    assert (sum(map(len, bucket.keys.values())) == 1) == allowed
    assert ("still keeps" in caplog.text) != allowed
