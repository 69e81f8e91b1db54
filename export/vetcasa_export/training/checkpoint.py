"""A run's state on disk, so that a killed run goes on where it was. It holds only tensors."""

from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from vetcasa.core.files import replacing


def checkpoint_path(out: Path, stage: str) -> Path:
    """Beside the bundle that is being made."""
    bundle = out.resolve()
    return bundle.with_name(f"{bundle.name}.{stage}.checkpoint")


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    run: str
    """Identifies the settings and data. A file from another run is ignored."""

    def save(self, network: nn.Module, optimizer: torch.optim.Optimizer, step: int) -> None:
        tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{name}": value for name, value in state.items()}
        tensors = {name: value.cpu().contiguous() for name, value in tensors.items()}
        with replacing(self.path) as scratch:
            safetensors.torch.save_file(tensors, scratch, {"run": self.run, "step": str(step)})

    def restore(self, network: nn.Module, optimizer: torch.optim.Optimizer) -> int:
        """Load this run's state, if there is any, and return the steps already done."""
        try:
            with safetensors.safe_open(self.path, "pt") as file:
                notes = file.metadata() or {}
        except (FileNotFoundError, safetensors.SafetensorError):
            return 0
        if notes.get("run") != self.run:
            return 0
        parameters = [
            parameter for group in optimizer.param_groups for parameter in group["params"]
        ]
        weights = {}
        for key, value in safetensors.torch.load_file(self.path).items():
            owner, *place, name = key.split("/")
            if owner == "network":
                weights[name] = value
                continue
            parameter = parameters[int(place[0])]
            # The fused optimizer needs its moments laid out in memory as the parameter is.
            held = torch.empty_like(parameter) if value.ndim else parameter.new_empty(())
            optimizer.state[parameter][name] = held.copy_(value)
        network.load_state_dict(weights)
        return int(notes["step"])
