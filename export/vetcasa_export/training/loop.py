"""The training loop: on a CPU, on a GPU, or on several through torchrun."""

import math
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, distributed, nn

from vetcasa_export.training.checkpoint import Checkpoint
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


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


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
    device = next(network.parameters()).device
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    for layer in network.modules():
        if schedule.freeze_norms and isinstance(layer, nn.BatchNorm2d):
            layer.eval()
    rate = torch.tensor(schedule.learning_rate, device=device)
    weights = [parameter for parameter in network.parameters() if parameter.requires_grad]
    groups = [
        {"params": [w for w in weights if w.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [w for w in weights if w.ndim <= 1], "weight_decay": 0},
    ]
    on_gpu = device.type == "cuda"
    optimizer = torch.optim.AdamW(groups, rate, (0.9, 0.98), fused=True, capturable=on_gpu)
    done = checkpoint.restore(network, optimizer) if checkpoint else 0
    if done:
        report(f"resuming after step {done:,}")
    model = (
        nn.parallel.DistributedDataParallel(network) if distributed.is_initialized() else network
    )
    torch.backends.cudnn.benchmark = True
    halved = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)

    def learn(batch: Any) -> Tensor:
        optimizer.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled=halved, cache_enabled=False):
            outputs = model(batch.images.contiguous(memory_format=torch.channels_last))
        loss = objective(outputs.float(), batch)
        loss.backward()
        nn.utils.clip_grad_norm_(weights, 5)
        optimizer.step()
        return loss.detach()

    step = _Replayed(learn) if on_gpu and model is network else learn
    total, since, due_s = torch.zeros((), device=device), done, time.monotonic() + REPORT_INTERVAL_S
    while done < schedule.steps:
        rate.fill_(schedule.learning_rate * _rate_share(done, schedule.steps))
        total += step(next(batches))
        done += 1
        if time.monotonic() >= due_s or done == schedule.steps:
            report(f"step {done:,} of {schedule.steps:,}, loss {total.item() / (done - since):.4f}")
            if checkpoint and rank() == 0:
                checkpoint.save(network, optimizer, done)
            total, since, due_s = total.zero_(), done, time.monotonic() + REPORT_INTERVAL_S
    optimizer.zero_grad()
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
