"""Weights on disk: safetensors, with the configuration and the training record inside."""

import json
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from oldfilm.errors import OldfilmError
from oldfilm.rtn import SHIPPED_WEIGHTS
from oldfilm.rtn.config import Config
from oldfilm.rtn.network import RTN

_OPTIONAL = "alone", "refiner."
"""Parts that change nothing until they are trained, and that a file may lack."""


def save(network: RTN, path: Path, training: dict[str, Any]) -> None:
    tensors = {name: t.half().cpu().contiguous() for name, t in network.state_dict().items()}
    record = {"config": asdict(network.config), "training": training}
    save_file(tensors, path, {key: json.dumps(value) for key, value in record.items()})


def read_record(path: Path = SHIPPED_WEIGHTS) -> dict[str, Any]:
    """The `config` of the weights, and the `training` commands and scores that made them."""
    with safe_open(path, "pt") as file:
        return {key: json.loads(value) for key, value in file.metadata().items()}


def load(path: Path = SHIPPED_WEIGHTS, *, lab: bool | None = False) -> RTN:
    """A network from a file. `lab` says whether it must colourise or restore; None takes both."""
    if not path.is_file():
        raise OldfilmError(f"There is no file of weights at {path}: check the path.")
    try:
        network = RTN(Config(**read_record(path)["config"]))
        fresh = {k: v for k, v in network.state_dict().items() if k.startswith(_OPTIONAL)}
        network.load_state_dict(fresh | load_file(path))
    except (SafetensorError, AttributeError, KeyError, RuntimeError, TypeError) as error:
        raise OldfilmError(f"{path} is not weights from `oldfilm train`: give those.") from error
    if lab not in (None, network.config.lab):
        jobs = ("restoring", "colourising")[:: 1 if lab else -1]
        raise OldfilmError(f"{path} is weights for {jobs[0]}: give some for {jobs[1]}.")
    return network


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
