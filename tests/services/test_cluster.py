"""S3 to S3, on a scheduler and workers that oldfilm did not start."""

import json
import re

import cv2
import numpy as np
from distributed import Client

from oldfilm import Recipe
from oldfilm.codebook import Capture, build
from oldfilm.pipeline.intake.request import RunRequest
from oldfilm.rtn import SHIPPED_WEIGHTS
from oldfilm.store.files import copy, sizes_under
from oldfilm.training.fading import fade
from reels import as_cube, delivered, drive, make_scan, save_cube, shot, speckled
from servers import can_mount, finish, kill, start, succeed, wait_for


def on(cluster, bucket):
    places = "--archive", bucket / "archive", "--work", bucket / "work"
    return *places, "--scheduler", cluster.address


def workers_in(said):
    return re.findall(r"is done, on worker (\w+)", said)


def test_s3_to_s3_gives_the_pixels_of_a_local_run(cluster, server, bucket, private, s3, tmp_path):
    shots = [shot(seed) for seed in range(4)]
    scan = make_scan(private / "pink.mkv", speckled([fade(f) for each in shots for f in each]))
    build([(Capture("good", s[0]), Capture("faded", fade(s[0]))) for s in shots]).save(
        private / "pink.codebook"
    )
    copy(SHIPPED_WEIGHTS, private / "own.safetensors")
    recipe = Recipe(codebook=private / "pink.codebook", weights=private / "own.safetensors")
    copy(scan, bucket / "inbox/pink.mkv")
    flags = "--codebook", recipe.codebook, "--weights", recipe.weights, "--settle", 0
    said = succeed("nightly", bucket / "inbox", *on(cluster, bucket), *flags, **server.environment)
    assert len(workers_in(said)) == 8 and set(workers_in(said)) == {"one", "two"}
    local, _ = drive(RunRequest(scan, tmp_path / "archive", tmp_path / "work", recipe=recipe))
    package = bucket / "archive/pink/v1"
    assert (delivered(package, tmp_path) == delivered(local, tmp_path)).all()

    run = server.ended("pink")
    recorded = [run, *(server.of_run(what, run) for what in ("task_runs", "artifacts"))]
    recorded.append(server.find("logs", logs={"flow_run_id": {"any_": [run["id"]]}}))
    assert all(recorded)
    written = [json.dumps(recorded).encode()]
    written += [(bucket / name).read_bytes() for name in sizes_under(bucket)]
    written += [log.read_bytes() for log in cluster.folder.glob("*log")]
    assert not any(secret.encode() in text for secret in s3.credentials for text in written)


def test_cubes_and_their_codebook_reach_the_workers(cluster, server, bucket, private, tmp_path):
    good = shot(0, 1, 120, 160)[0].clip(0, 1)
    pair = [
        save_cube(private / f"{n}.hdr", as_cube(f)) for n, f in (("a", good), ("b", fade(good)))
    ]
    deployment = server.deployment("codebook")
    parameters = {"book": str(book := private / "cubes.codebook"), "pairs": [[*map(str, pair)]]}
    server.api.post(
        f"/deployments/{deployment['id']}/create_flow_run", json={"parameters": parameters}
    ).raise_for_status()
    assert server.ended(book.name)["state_type"] == "COMPLETED"
    succeed("run", pair[1], *on(cluster, bucket), "--codebook", book, **server.environment)
    local, _ = drive(
        RunRequest(pair[1], tmp_path / "a", tmp_path / "w", recipe=Recipe(codebook=book))
    )
    assert (
        len({(p / "data/cubes/b.png").read_bytes() for p in (local, bucket / "archive/b/v1")}) == 1
    )


def test_key_frames_and_the_matcher_reach_the_workers(
    cluster, server, bucket, private, matcher, tmp_path
):
    frames = shot(0, 3)
    cv2.imwrite(str(private / "key.png"), np.uint8(frames[0][..., ::-1].clip(0, 1) * 255))
    grey = [np.repeat(frame.mean(-1, keepdims=True), 3, -1) for frame in frames]
    scan = make_scan(private / "grey.mkv", grey)
    flags = "--mode", "off", "--key", private / "key.png", "--matcher", matcher
    succeed("run", scan, *on(cluster, bucket), *flags, **server.environment)
    pixels = delivered(bucket / "archive/grey/v1", tmp_path).astype(int)
    assert np.ptp(pixels, axis=-1).mean() > 10
    assert any(cluster.folder.glob("*/scratch/assets/*/model.safetensors"))


def test_shots_go_to_the_worker_that_declares_a_gpu(cluster, server, scan, bucket):
    with cluster.worker("gpu", "--resources", "GPU=1"):
        said = succeed("run", scan, *on(cluster, bucket), **server.environment)
    assert workers_in(said) == ["gpu"] * 3


def test_what_a_cluster_lacks_is_an_error_and_no_hang(cluster, server, scan, bucket, private):
    flags = *on(cluster, bucket), "--gpu", "require"
    code, said = finish(start("run", scan, *flags, **server.environment))
    assert code == 1 and "has no worker that declares a GPU" in said
    if can_mount():
        flags = *on(cluster, bucket), "--work", private / "work"
        code, said = finish(start("run", scan, *flags, **server.environment))
        assert code == 1 and "cannot reach" in said


def test_a_killed_worker_loses_nothing(cluster, server, scan, unbroken, bucket, tmp_path):
    """The one worker with a GPU has every shot, so the kill cannot miss."""
    with (
        cluster.worker("doomed", "--resources", "GPU=1") as doomed,
        Client(cluster.address, set_as_default=False) as client,
    ):
        process = start("run", scan, *on(cluster, bucket), **server.environment)
        wait_for((bucket / "work/street/reel.zarr/restored/zarr.json").exists)
        wait_for(lambda: any(client.processing().values()))
        kill(doomed)
        with cluster.worker("heir", "--resources", "GPU=1"):
            code, said = finish(process)
    assert code == 0 and workers_in(said) == ["heir"] * 3, said
    assert (delivered(bucket / "archive/street/v1", tmp_path) == unbroken).all()
