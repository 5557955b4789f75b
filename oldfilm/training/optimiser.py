"""Muon for the hidden layers and AdamW for the rest, with a running average of the weights."""

import copy

import torch
from torch import Tensor

from oldfilm.rtn.network import RTN


def _as_matrix(tensor: Tensor) -> Tensor:
    """A view of a channels-last kernel with one row for each output: Muon takes only matrices."""
    return tensor.detach().movedim(1, -1).view(len(tensor), -1)


class Optimiser:
    """Steps a channels-last network. The paper uses Adam alone, and trains for eight GPU-days."""

    def __init__(self, network: RTN) -> None:
        self.network, self.average = network, copy.deepcopy(network).requires_grad_(False)
        self.hidden: list[Tensor] = []
        others: list[Tensor] = []
        for name, parameter in network.named_parameters():
            is_hidden = parameter.ndim > 1 and len(parameter) > 1 and "head" not in name
            (self.hidden if is_hidden else others).append(parameter)
        self.matrices = [_as_matrix(parameter) for parameter in self.hidden]
        self.parts = {
            "muon": torch.optim.Muon(
                self.matrices, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"
            ),
            "adam": torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, fused=True),
        }

    def step(self, rate: float, steps_done: int) -> None:
        for matrix, parameter in zip(self.matrices, self.hidden, strict=True):
            assert parameter.grad is not None
            matrix.grad = _as_matrix(parameter.grad)
        for name, part in self.parts.items():
            part.param_groups[0]["lr"] = rate if name == "muon" else rate / 2
            part.step()
        averaged: list[Tensor] = [*self.average.parameters()]
        with torch.no_grad():
            torch._foreach_lerp_(
                averaged, [*self.network.parameters()], max(10 / (steps_done + 10), 0.003)
            )

    def state(self) -> dict[str, Tensor]:
        """Everything that resuming needs, as flat tensors for safetensors."""
        tensors: dict[str, Tensor] = {}
        for owner in ("network", "average"):
            tensors |= {f"{owner}/{k}": v for k, v in getattr(self, owner).state_dict().items()}
        for name, part in self.parts.items():
            for index, moments in part.state_dict()["state"].items():
                tensors |= {f"{name}/{index}/{key}": value for key, value in moments.items()}
        return {key: value.cpu().contiguous() for key, value in tensors.items()}

    def resume(self, tensors: dict[str, Tensor]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

        self.network.load_state_dict(under("network/"))
        self.average.load_state_dict(under("average/"))
        for name, part in self.parts.items():
            saved = part.state_dict()
            for index, parameter in enumerate(part.param_groups[0]["params"]):
                # Fused AdamW needs its moments in the memory order of their parameter.
                saved["state"][index] = {
                    key: torch.empty_like(parameter).copy_(value) if value.ndim else value
                    for key, value in under(f"{name}/{index}/").items()
                }
            part.load_state_dict(saved)
