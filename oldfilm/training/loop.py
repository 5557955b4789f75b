"""The training loop: resumable, and scored on footage that it never learns from."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.utils.data import DataLoader

from oldfilm.errors import OldfilmError
from oldfilm.rtn import weights
from oldfilm.rtn.config import DETECTORS
from oldfilm.rtn.layers import zero_initialised
from oldfilm.rtn.network import RTN
from oldfilm.rtn.unet import DetectorConfig, UNet
from oldfilm.training.objective import Objective
from oldfilm.training.optimiser import Optimiser
from oldfilm.training.plan import Plan
from oldfilm.training.presets import PRESETS, RAFT_FROZEN, RAFT_RATE
from oldfilm.training.replay import replayed
from oldfilm.training.tasks import TASKS

log = logging.getLogger(__name__)

_CHECKPOINT_SECONDS = 120
_WARM_UP_STEPS = 150


@dataclass
class Progress:
    steps: int = 0
    seconds: float = 0

    def fraction(self, plan: Plan) -> float:
        return max(self.steps / plan.steps, self.seconds / 60 / plan.minutes if plan.minutes else 0)

    def rates(self, plan: Plan) -> tuple[float, float]:
        """The network's and RAFT's. Section 4.1: hold for half of the run, then fall to zero."""
        share = min((self.steps + 1) / _WARM_UP_STEPS, 1, 2 * (1 - self.fraction(plan)))
        return plan.rate * share, RAFT_RATE * share * (self.fraction(plan) >= RAFT_FROZEN)


def train(plan: Plan) -> Path:
    """Train on a GPU if there is one, resuming any run in `plan.out`. Returns the weights."""
    plan.check()
    cv2.setNumThreads(0)  # Its threads do not survive the fork of a loader.
    torch.manual_seed(plan.seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = _first_network(plan).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    task = TASKS[plan.task]
    objective = Objective(plan, task.attempt, device)
    optimiser = Optimiser(network, objective.critic, PRESETS[plan.preset].muon)
    learned, held_out = task.examples(plan, device)
    checkpoint, result = plan.out / "checkpoint.safetensors", plan.out / "weights.safetensors"
    plan.out.mkdir(parents=True, exist_ok=True)
    progress = _resume(checkpoint, optimiser) if checkpoint.exists() else Progress()
    earlier = weights.read_record(plan.start)["training"]["runs"] if plan.start else []

    def batches(examples: Any, numbers: range) -> Iterable[list[Tensor]]:
        return DataLoader(
            examples,
            plan.batch,
            sampler=numbers,
            num_workers=plan.workers,
            pin_memory=device.type == "cuda",
        )

    def save() -> None:
        scores = _score(optimiser.average, objective, task.kinds, checks)
        log.info("step %d, %.0f s: held-out PSNR %s", progress.steps, progress.seconds, scores)
        hardware = torch.cuda.get_device_name() if device.type == "cuda" else "CPU"
        run = {"command": plan.command(), "steps": progress.steps, "device": hardware}
        record = {"runs": [*earlier, run], "held_out_psnr": scores}
        weights.save(optimiser.average, result.with_suffix(".part"), record)
        result.with_suffix(".part").replace(result)
        metadata = {"progress": json.dumps(asdict(progress))}
        save_file(optimiser.state(), checkpoint.with_suffix(".part"), metadata)
        checkpoint.with_suffix(".part").replace(checkpoint)

    checks = list(batches(held_out, range(plan.checks)))
    learn, saved_at = None, progress.seconds
    made = batches(learned, range(progress.steps * plan.batch, sys.maxsize))
    for batch in replayed(made, plan.replay, device) if plan.replay else made:
        if progress.fraction(plan) >= 1:
            break
        if learn is None:
            learn = _gradient_step(network, objective, [tensor.to(device) for tensor in batch])
            started = time.monotonic() - progress.seconds
        learn(batch)
        optimiser.step(*progress.rates(plan), progress.steps)
        progress.steps, progress.seconds = progress.steps + 1, time.monotonic() - started
        if progress.seconds > saved_at + _CHECKPOINT_SECONDS:
            save()
            saved_at = progress.seconds
    save()
    return result


def _first_network(plan: Plan) -> RTN | UNet:
    if plan.task in DETECTORS:
        return (
            weights.load_detector(plan.task, plan.start)
            if plan.start
            else UNet(DetectorConfig(plan.task))
        )
    if plan.start:
        network = weights.load(plan.start, lab=None if plan.config.lab else False)
        if plan.config.lab and not network.config.lab:  # What it knows of motion and edges serves.
            network.config = replace(network.config, lab=True)
            zero_initialised(network.head)
        return network
    network = RTN(plan.config)
    if network.raft:
        network.raft.fetch()
    return network


def _resume(checkpoint: Path, optimiser: Optimiser) -> Progress:
    try:
        optimiser.resume(load_file(checkpoint))
    except (RuntimeError, SafetensorError) as error:
        raise OldfilmError(
            f"{checkpoint} is damaged, or is of another network or preset: give a new folder, "
            "and --start with the weights beside it to keep what it learned."
        ) from error
    with safe_open(checkpoint, "pt") as file:
        return Progress(**json.loads(file.metadata()["progress"]))


def _gradient_step(
    network: nn.Module, objective: Objective, inputs: list[Tensor]
) -> Callable[[list[Tensor]], None]:
    """A function that leaves a batch's gradients on the network. It reuses the `inputs` tensors.

    The recurrence is thousands of small kernels, so on a GPU they are recorded once and replayed.
    RAFT copies from the host as it runs, which cannot be recorded.
    """
    run: Callable[[], None] = partial(objective.differentiate, network, inputs)
    if objective.device.type == "cuda" and not getattr(network, "raft", None):
        torch.backends.cudnn.benchmark = True
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                run()
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            run()
        run = graph.replay

    def learn(batch: list[Tensor]) -> None:
        for target, tensor in zip(inputs, batch, strict=True):
            target.copy_(tensor, non_blocking=True)
        run()

    return learn


def _score(
    network: nn.Module, objective: Objective, kinds: tuple[str, ...], checks: list[list[Tensor]]
) -> dict[str, float]:
    """Mean PSNR by kind. A sequence counts for at most 50 dB, or the spotless ones would rule."""
    errors = torch.cat([objective.errors(network, batch) for batch in checks])
    psnr, kind = -10 * errors.clamp(min=1e-5).log10(), torch.cat([batch[-1] for batch in checks])
    groups = {name: psnr[kind == number] for number, name in enumerate(kinds)}
    return {name: round(float(group.mean()), 2) for name, group in groups.items() if len(group)}
