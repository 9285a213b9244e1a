"""The Muon optimiser, for convolution kernels; torch's own takes only matrices."""

from collections.abc import Iterable

import torch
from torch import Tensor

from ..networks.device import fast_dtype

_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ADAM_UPDATE_RMS = 0.2


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values pushed towards 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    x = (matrix / (matrix.norm() + 1e-12)).to(fast_dtype(matrix.device))
    for _ in range(5):
        gram = x @ x.T
        x = a * x + (b * gram + c * gram @ gram) @ x
    return x


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with each update orthogonalised, and scaled to take Adam's learning rates."""

    def __init__(self, kernels: Iterable[Tensor], *, lr: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                velocity = self.state[kernel].setdefault("velocity", torch.zeros_like(kernel))
                velocity.mul_(_MOMENTUM).add_(kernel.grad)
                update = _orthogonalised(kernel.grad.add(velocity, alpha=_MOMENTUM).flatten(1))
                rate = group["lr"] * _ADAM_UPDATE_RMS * max(update.shape) ** 0.5
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(update.reshape(kernel.shape), alpha=rate)
