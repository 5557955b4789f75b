"""Adam, or Muon for the hidden layers and Adam for the rest, with a running average of weights."""

import copy
from collections import defaultdict

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from oldfilm.rtn.network import RTN
from oldfilm.rtn.unet import UNet
from oldfilm.training.muon import Muon


def _as_matrix(tensor: Tensor) -> Tensor:
    """A view of a channels-last kernel with one row for each output: Muon takes only matrices."""
    return tensor.detach().movedim(1, -1).view(len(tensor), -1)


class Optimiser:
    """Steps a channels-last network, and its discriminator. Parts without gradients are skipped."""

    def __init__(self, network: RTN | UNet, critic: nn.Module | None, muon: bool) -> None:
        self.network, self.average = network, copy.deepcopy(network).requires_grad_(False)
        self.modules = {
            "network": network,
            "average": self.average,
            "critic": critic or nn.Module(),
        }
        groups: dict[str, list[Tensor]] = defaultdict(list)
        for name, parameter in network.named_parameters():
            hidden = muon and parameter.ndim > 1 and len(parameter) > 1 and "head" not in name
            group = "raft" if name.startswith("raft.") else "muon" if hidden else "adam"
            groups[group].append(parameter)
        self.hidden = groups.pop("muon", [])
        self.matrices = [_as_matrix(parameter) for parameter in self.hidden]
        if critic:
            groups["rival"] = [*critic.parameters()]
        self.parts: dict[str, torch.optim.Optimizer] = {
            name: torch.optim.Adam(parameters, betas=(0.9, 0.99), fused=True)
            for name, parameters in groups.items()
        }
        if muon:
            self.parts["muon"] = Muon(self.matrices)

    def step(self, rate: float, raft_rate: float, steps_done: int) -> None:
        for matrix, parameter in zip(self.matrices, self.hidden, strict=True):
            matrix.grad = None if parameter.grad is None else _as_matrix(parameter.grad)
        rates = {"raft": raft_rate, "adam": rate / 2 if self.hidden else rate}
        for name, part in self.parts.items():
            part.param_groups[0]["lr"] = rates.get(name, rate)
            part.step()
        follow = get_ema_multi_avg_fn(1 - max(10 / (steps_done + 10), 0.003))
        follow([*self.average.parameters()], [*self.network.parameters()], None)

    def state(self) -> dict[str, Tensor]:
        """Everything that resuming needs, as flat tensors for safetensors."""
        tensors: dict[str, Tensor] = {}
        for owner, module in self.modules.items():
            tensors |= {f"{owner}/{key}": value for key, value in module.state_dict().items()}
        for name, part in self.parts.items():
            for index, moments in part.state_dict()["state"].items():
                tensors |= {f"{name}/{index}/{key}": value for key, value in moments.items()}
        return {key: value.cpu().contiguous() for key, value in tensors.items()}

    def resume(self, tensors: dict[str, Tensor]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

        for owner, module in self.modules.items():
            module.load_state_dict(under(f"{owner}/"))
        for name, part in self.parts.items():
            saved = part.state_dict()
            for index, parameter in enumerate(part.param_groups[0]["params"]):
                # Fused Adam needs its moments in the memory order of their parameter.
                saved["state"][index] = {
                    key: torch.empty_like(parameter).copy_(value) if value.ndim else value
                    for key, value in under(f"{name}/{index}/").items()
                }
            part.load_state_dict(saved)
