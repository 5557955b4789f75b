"""Weights on disk: safetensors, with the configuration and the training record inside."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from oldfilm.errors import OldfilmError
from oldfilm.rtn import SHIPPED_WEIGHTS
from oldfilm.rtn.network import RTN, Config


def save(network: RTN, path: Path, training: dict[str, Any]) -> None:
    tensors = {name: t.half().cpu().contiguous() for name, t in network.state_dict().items()}
    record = {"config": asdict(network.config), "training": training}
    save_file(tensors, path, {key: json.dumps(value) for key, value in record.items()})


def read_record(path: Path = SHIPPED_WEIGHTS) -> dict[str, Any]:
    """The `config` of the weights, and the `training` commands and scores that made them."""
    with safe_open(path, "pt") as file:
        return {key: json.loads(value) for key, value in file.metadata().items()}


def load(path: Path = SHIPPED_WEIGHTS) -> RTN:
    try:
        network = RTN(Config(**read_record(path)["config"]))
        network.load_state_dict(load_file(path))
    except (SafetensorError, AttributeError, KeyError, RuntimeError) as error:
        raise OldfilmError(f"{path} is not weights from `oldfilm train`: give those.") from error
    return network


def fastest_type(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is ten times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities = torch.cpu.get_capabilities()
        native = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
    return torch.bfloat16 if native else torch.float32
