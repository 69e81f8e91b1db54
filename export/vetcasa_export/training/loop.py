"""The training loop: on a CPU, on a GPU, or on several through torchrun."""

import math
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, distributed, nn

from vetcasa_export.training.checkpoint import Checkpoint
from vetcasa_export.training.muon import Muon
from vetcasa_export.training.recipe import Schedule

Objective = Callable[[Tensor, Any], Tensor]
"""From a network's output and the batch, a named tuple of tensors with `images`, to the loss."""
Report = Callable[[str], None]

REPORT_INTERVAL_S = 15
WARM_UP_STEPS = 3


def choose_device() -> torch.device:
    """A GPU if there is one. Under torchrun, this process's own, and the group is joined."""
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    else:
        device = torch.device("cpu")
    if "WORLD_SIZE" in os.environ and not distributed.is_initialized():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return device


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device has instructions for it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


class Learner:
    """A network in training, on the device that it is on."""

    def __init__(self, network: nn.Module, objective: Objective, schedule: Schedule) -> None:
        self.network, self.schedule, self.done = network, schedule, 0
        self._objective, self._device = objective, next(network.parameters()).device
        network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        for layer in network.modules():
            if schedule.freeze_norms and isinstance(layer, nn.BatchNorm2d):
                layer.eval()
        self._rate = torch.tensor(schedule.learning_rate, device=self._device)
        on_gpu, shared = self._device.type == "cuda", distributed.is_initialized()
        groups = _weight_groups(network, schedule)
        self.optimizer = Muon(groups, self._rate, (0.9, 0.98), fused=True, capturable=on_gpu)
        self._model = nn.parallel.DistributedDataParallel(network) if shared else network
        torch.backends.cudnn.benchmark = True
        self._halved = has_bfloat16(self._device)
        self._step = _Replayed(self._learn) if on_gpu and not shared else self._learn

    def step(self, batch: Any) -> Tensor:
        """Learn from the batch, and return the loss on it."""
        self._rate.fill_(self.schedule.learning_rate * _rate_share(self.done, self.schedule.steps))
        self.done += 1
        return self._step(batch)

    def _learn(self, batch: Any) -> Tensor:
        self.optimizer.zero_grad()
        kind = self._device.type
        with torch.autocast(kind, torch.bfloat16, enabled=self._halved, cache_enabled=False):
            outputs = self._model(batch.images.contiguous(memory_format=torch.channels_last))
        loss = self._objective(outputs.float(), batch)
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 5)
        self.optimizer.step()
        return loss.detach()


def _weight_groups(network: nn.Module, schedule: Schedule) -> list[dict[str, Any]]:
    mixing = set()
    if schedule.optimizer == "muon":
        outputs: list[nn.Module] = network.output_layers  # type: ignore[assignment]
        layers = (layer for layer in network.modules() if layer not in outputs)
        dense = (c for c in layers if isinstance(c, nn.Conv2d | nn.Linear))
        mixing = {c.weight for c in dense if getattr(c, "groups", 1) == 1}
    weights = [parameter for parameter in network.parameters() if parameter.requires_grad]
    decay = {"weight_decay": schedule.weight_decay}
    return [
        {"params": [w for w in weights if w in mixing], "orthogonal": True, **decay},
        {"params": [w for w in weights if w.ndim > 1 and w not in mixing], **decay},
        {"params": [w for w in weights if w.ndim <= 1], "weight_decay": 0},
    ]


def fit(
    network: nn.Module,
    objective: Objective,
    batches: Iterator[Any],
    schedule: Schedule,
    *,
    checkpoint: Checkpoint | None = None,
    report: Report = lambda line: None,
) -> None:
    """Train in place on the network's device, and leave it in evaluation mode."""
    learner = Learner(network, objective, schedule)
    since = learner.done = checkpoint.restore(network, learner.optimizer) if checkpoint else 0
    if since:
        report(f"resuming after step {since:,}")
    total = torch.zeros((), device=next(network.parameters()).device)
    due_s = time.monotonic() + REPORT_INTERVAL_S
    for done in range(since + 1, schedule.steps + 1):
        total += learner.step(next(batches))
        if time.monotonic() >= due_s or done == schedule.steps:
            report(f"step {done:,} of {schedule.steps:,}, loss {total.item() / (done - since):.4f}")
            if checkpoint and rank() == 0:
                checkpoint.save(network, learner.optimizer, done)
            total, since, due_s = total.zero_(), done, time.monotonic() + REPORT_INTERVAL_S
    learner.optimizer.zero_grad()
    network.eval()


def _rate_share(done: int, steps: int) -> float:
    """A short ramp, then half a cosine."""
    return min((done + 1) / (1 + 0.03 * steps), 1) * (1 + math.cos(math.pi * done / steps)) / 2


class _Replayed:
    """A step recorded as a CUDA graph. Small networks otherwise wait on kernel launches."""

    def __init__(self, step: Callable[[Any], Tensor]) -> None:
        self._step, self._calls = step, 0
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def __call__(self, batch: Any) -> Tensor:
        self._calls += 1
        if self._calls <= WARM_UP_STEPS:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                loss = self._step(batch)
            torch.cuda.synchronize()
            return loss
        if self._calls == WARM_UP_STEPS + 1:
            self._batch = type(batch)(*(column.clone() for column in batch))
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._loss = self._step(self._batch)
        for held, column in zip(self._batch, batch, strict=True):
            held.copy_(column)
        self._graph.replay()
        return self._loss
