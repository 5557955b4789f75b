"""The training loop: resumable, and scored on footage that it never learns from."""

import json
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.utils.data import DataLoader

from oldfilm.rtn import weights
from oldfilm.rtn.network import RTN, Config
from oldfilm.training.defects import make_templates
from oldfilm.training.examples import Examples
from oldfilm.training.footage import Footage
from oldfilm.training.losses import losses
from oldfilm.training.optimiser import Optimiser
from oldfilm.training.plan import Plan

log = logging.getLogger(__name__)

_CHECKPOINT_SECONDS = 60
_WARM_UP_STEPS = 150


@dataclass
class Progress:
    steps: int = 0
    seconds: float = 0

    def fraction(self, plan: Plan) -> float:
        return max(self.steps / plan.steps, self.seconds / 60 / plan.minutes if plan.minutes else 0)

    def rate(self, plan: Plan) -> float:
        """Section 4.1's schedule: hold for half of the run, then fall linearly to zero."""
        return plan.rate * min((self.steps + 1) / _WARM_UP_STEPS, 1, 2 * (1 - self.fraction(plan)))


def train(plan: Plan) -> Path:
    """Train on a GPU if there is one, resuming any run in `plan.out`. Returns the weights."""
    plan.check()
    cv2.setNumThreads(0)  # Its threads do not survive the fork of a loader.
    torch.manual_seed(plan.seed)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    footage, held_out = Footage.read(plan.footage)
    templates = make_templates(np.random.default_rng(plan.seed), 3000, plan.outlines)
    network = weights.load(plan.start) if plan.start else RTN(Config())
    optimiser = Optimiser(network.to(device, memory_format=torch.channels_last))  # type: ignore[call-overload]
    checkpoint, result = plan.out / "checkpoint.safetensors", plan.out / "weights.safetensors"
    plan.out.mkdir(parents=True, exist_ok=True)
    progress = _resume(checkpoint, optimiser) if checkpoint.exists() else Progress()
    earlier = weights.read_record(plan.start)["training"]["runs"] if plan.start else []

    def batches(source: Footage, seed: int, numbers: range) -> Iterable[list[Tensor]]:
        examples = Examples(source, templates, plan.frames, plan.side, seed)
        return DataLoader(
            examples,  # type: ignore[arg-type]
            plan.batch,
            sampler=numbers,
            num_workers=plan.workers,
            pin_memory=device.type == "cuda",
        )

    def save() -> None:
        scores = _score(optimiser.average, checks, device)
        log.info("step %d, %.0f s: held-out PSNR %s", progress.steps, progress.seconds, scores)
        hardware = torch.cuda.get_device_name() if device.type == "cuda" else "CPU"
        run = {"command": plan.command(), "steps": progress.steps, "device": hardware}
        record = {"runs": [*earlier, run], "held_out_psnr": scores}
        weights.save(optimiser.average, result.with_suffix(".part"), record)
        result.with_suffix(".part").replace(result)
        metadata = {"progress": json.dumps(asdict(progress))}
        save_file(optimiser.state(), checkpoint.with_suffix(".part"), metadata)
        checkpoint.with_suffix(".part").replace(checkpoint)

    checks = list(batches(held_out, 0, range(plan.checks)))
    numbers = range(progress.steps * plan.batch, plan.steps * plan.batch)
    learn, saved_at = None, progress.seconds
    for batch in batches(footage, plan.seed + 1, numbers):
        if progress.fraction(plan) >= 1:
            break
        if learn is None:
            learn = _gradient_step(network, [tensor.to(device) for tensor in batch])
            started = time.monotonic() - progress.seconds
        learn(batch)
        optimiser.step(progress.rate(plan), progress.steps)
        progress.steps, progress.seconds = progress.steps + 1, time.monotonic() - started
        if progress.seconds > saved_at + _CHECKPOINT_SECONDS:
            save()
            saved_at = progress.seconds
    save()
    return result


def _resume(checkpoint: Path, optimiser: Optimiser) -> Progress:
    optimiser.resume(load_file(checkpoint))
    with safe_open(checkpoint, "pt") as file:
        return Progress(**json.loads(file.metadata()["progress"]))


def _autocast(device: torch.device) -> torch.autocast:
    fast = weights.fastest_type(device) == torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16, enabled=fast)


def _gradient_step(network: RTN, inputs: list[Tensor]) -> Callable[[list[Tensor]], None]:
    """A function that leaves a batch's gradients on the network. It reuses the `inputs` tensors.

    The recurrence is thousands of small kernels, so on a GPU they are recorded once and replayed.
    """
    device = inputs[0].device

    def differentiate() -> None:
        network.zero_grad()
        with _autocast(device):
            loss, _ = losses(network, inputs)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2)

    run = differentiate
    if device.type == "cuda":
        torch.backends.cudnn.benchmark = True
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                differentiate()
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            differentiate()
        run = graph.replay

    def learn(batch: list[Tensor]) -> None:
        for target, tensor in zip(inputs, batch, strict=True):
            target.copy_(tensor, non_blocking=True)
        run()

    return learn


def _score(network: RTN, checks: list[list[Tensor]], device: torch.device) -> dict[str, float]:
    """Mean PSNR by mode. A sequence counts for at most 50 dB, or the spotless ones would rule."""
    with torch.no_grad(), _autocast(device):
        errors = torch.cat([losses(network, [t.to(device) for t in b])[1] for b in checks]).cpu()
    psnr, enhance = -10 * errors.clamp(min=1e-5).log10(), torch.cat([b[-1] for b in checks]) > 0
    modes = {"repair": psnr[~enhance], "enhance": psnr[enhance]}
    return {mode: round(float(values.mean()), 2) for mode, values in modes.items() if len(values)}
