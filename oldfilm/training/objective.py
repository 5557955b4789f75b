"""A task's terms and the paper's learned losses, weighed by a preset (equation 11)."""

from collections.abc import Callable

import torch
from torch import Tensor

from oldfilm.rtn import weights
from oldfilm.rtn.network import RTN
from oldfilm.training.discriminator import Discriminator
from oldfilm.training.losses import Evaluation
from oldfilm.training.perceptual import VGG19, Perceptual
from oldfilm.training.plan import Plan
from oldfilm.training.presets import PRESETS


class Objective:
    def __init__(
        self, plan: Plan, attempt: Callable[[RTN, list[Tensor]], Evaluation], device: torch.device
    ) -> None:
        self.weights, self.attempt, self.device = PRESETS[plan.preset].losses, attempt, device
        self.vgg = (
            Perceptual(plan.vgg or VGG19).to(device) if "perceptual" in self.weights else None
        )
        self.critic = Discriminator().to(device) if "adversarial" in self.weights else None

    def _autocast(self) -> torch.autocast:
        fast = weights.fastest_type(self.device) == torch.bfloat16
        return torch.autocast(self.device.type, torch.bfloat16, enabled=fast)

    def differentiate(self, network: RTN, batch: list[Tensor]) -> None:
        """Leave a batch's gradients on the network, and on the discriminator if there is one."""
        network.zero_grad()
        with self._autocast():
            result, truth, terms = self.attempt(network, batch)
            if self.vgg:
                terms["perceptual"] = self.vgg(result, truth)
            if self.critic:
                terms["adversarial"] = self.critic.generator_loss(result)
        weighed = [self.weights[name] * terms[name] for name in self.weights if name in terms]
        torch.stack(weighed).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2)
        if self.critic:
            self.critic.zero_grad()
            with self._autocast():
                loss = self.critic.loss(result, truth)
            loss.backward()

    def errors(self, network: RTN, batch: list[Tensor]) -> Tensor:
        """Each sequence's mean squared error."""
        with torch.no_grad(), self._autocast():
            return self.attempt(network, [t.to(self.device) for t in batch]).squared.cpu()
