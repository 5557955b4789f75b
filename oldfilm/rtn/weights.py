"""Weights on disk: safetensors, with the configuration and the training record inside."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from oldfilm.errors import OldfilmError
from oldfilm.rtn import SHIPPED_WEIGHTS
from oldfilm.rtn.config import Config
from oldfilm.rtn.network import RTN
from oldfilm.rtn.unet import DetectorConfig, UNet

_OPTIONAL = "alone", "refiner."
"""Parts that change nothing until they are trained, and that a file may lack."""

_MOST_BYTES = 200_000_000
"""Ten times the largest network that can be trained, which is one with RAFT."""

_FAULTS = SafetensorError, OSError, AttributeError, KeyError, RuntimeError, TypeError, ValueError


def save(network: RTN | UNet, path: Path, training: dict[str, Any]) -> None:
    tensors = {name: t.half().cpu().contiguous() for name, t in network.state_dict().items()}
    record = {"config": asdict(network.config), "training": training}
    save_file(tensors, path, {key: json.dumps(value) for key, value in record.items()})


def read_record(path: Path = SHIPPED_WEIGHTS) -> dict[str, Any]:
    """The `config` of the weights, and the `training` commands and scores that made them."""
    with _refusing(path), safe_open(path, "pt") as file:
        return {key: json.loads(value) for key, value in file.metadata().items()}


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    """Turns whatever a missing, foreign or damaged file raises into one sentence."""
    if not path.is_file():
        raise OldfilmError(f"There is no file of weights at {path}: check the path.")
    if path.stat().st_size > _MOST_BYTES:
        raise OldfilmError(f"{path} is too large to be weights from `oldfilm train`: give those.")
    try:
        yield
    except _FAULTS as error:
        raise OldfilmError(f"{path} is not weights from `oldfilm train`: give those.") from error


def _filled[Network: (RTN, UNet)](build: Callable[[], Network], path: Path) -> Network:
    """A network with a file's tensors. It takes no memory until they are seen to fit it."""
    state = load_file(path)
    with torch.device("meta"):
        shapes = {name: tensor.shape for name, tensor in build().state_dict().items()}
    lacking = {name for name in shapes.keys() - state.keys() if name.startswith(_OPTIONAL)}
    if {name: t.shape for name, t in state.items()} != {
        n: shapes[n] for n in shapes.keys() - lacking
    }:
        raise ValueError("The tensors are not those of the configuration.")
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise ValueError("A tensor is not finite.")
    network = build()
    network.load_state_dict(state, strict=False)
    return network


def load(path: Path = SHIPPED_WEIGHTS, *, lab: bool | None = False) -> RTN:
    """An RTN from a file. `lab` says whether it must colourise or restore; None takes both."""
    with _refusing(path):
        network = _filled(partial(RTN, Config(**read_record(path)["config"])), path)
    if lab not in (None, network.config.lab):
        jobs = ("restoring", "colourising")[:: 1 if lab else -1]
        raise OldfilmError(f"{path} is weights for {jobs[0]}: give some for {jobs[1]}.")
    return network


def load_detector(finds: str, path: Path) -> UNet:
    """The detector of `blotches` or of `scratches` from a file."""
    with _refusing(path):
        return _filled(partial(UNet, DetectorConfig(finds)), path)


def fastest_type(device: torch.device) -> torch.dtype:
    """Half precision where the hardware has it. Emulated, it is ten times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    capabilities = torch.cpu.get_capabilities()
    native = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return torch.bfloat16 if native else torch.float32


@lru_cache(4)
def ready(path: Path, sha256: str, device: str, *, lab: bool = False) -> RTN:
    """A network for inference, loaded once for a process, and again only if its hash changes."""
    network = load(path, lab=lab).eval().requires_grad_(False)
    network.to(device, fastest_type(torch.device(device)), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


@lru_cache(4)
def ready_detector(finds: str, path: Path, sha256: str, device: str) -> UNet:
    """A detector for inference, as `ready`. It is too small to gain from half precision."""
    network = load_detector(finds, path).eval().requires_grad_(False)
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
