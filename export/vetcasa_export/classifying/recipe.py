"""A crop classifier's recipe."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from vetcasa.core.errors import InputError
from vetcasa.core.settings import MAX_BYTES, built_in_names, read_settings
from vetcasa.core.text import read_text
from vetcasa.inference import Architecture, InputSpec
from vetcasa.inference.manifest import Record, Scope
from vetcasa_export.training import recipe as detectors
from vetcasa_export.training.recipe import Schedule, Share

RECIPE_FOLDER = detectors.RECIPE_FOLDER / "classifiers"
NETWORKS = {
    "resnet-18": (Architecture(name="resnet", options={"depth": 18}), 128),
    "resnet-50": (Architecture(name="resnet", options={"depth": 50}), 128),
    "inception-resnet-v2": (Architecture(name="inception-resnet-v2"), 139),
}
"""What may stand in for a recipe's small network, and the side of its input."""
GENTLE = {"learning_rate": 0.001, "optimizer": "adamw"}
"""For those large networks, which may start from pretrained weights."""


class Variation(Record):
    """How each crop is changed whenever it is shown. Lengths are in head lengths."""

    turn_degrees: NonNegativeFloat = 12
    any_angle: Share = 0.15
    """The share turned any way, as when a head's axis was misjudged."""
    shift: NonNegativeFloat = 0.08
    zoom: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    colour: Share = 0.5
    grey: Share = 0.1
    """The share shown as a monochrome camera would."""
    negative: Share = 0
    elastic: NonNegativeFloat = 0.008
    """A slight warp, which keeps the label."""
    deformed: Share = 0
    """The share of normal heads that are warped hard, and then count as abnormal."""
    mix_up: Share = 0.3
    """The share blended with another crop, labels and all."""


class Budget(Schedule):
    fields: PositiveInt = 1
    """How many are simulated."""


class ClassifierRecipe(Record):
    name: str
    classes: tuple[str, ...]
    """The first is the one whose percentage is reported."""
    scope: Scope
    input: InputSpec
    architecture: Architecture
    simulator: Literal["heads", "shape", "acrosome", "live", "forms"] | None = None
    simulated_share: Share = 0.5
    """Of each batch, beside public pictures. A lab's own stills are learnt without it."""
    balance: Share = 0.5
    """0 shows each class as often as it occurs, and 1 shows all equally often."""
    smoothing: Share = 0.04
    """The share of each label that is spread over all classes."""
    variation: Variation = Variation()
    gpu: Budget
    cpu: Budget

    @model_validator(mode="after")
    def _consistent(self) -> "ClassifierRecipe":
        if not 32 <= (self.input.crop_px or 0) <= 320:
            raise ValueError("input.crop_px must be from 32 to 320")
        if len(set(self.classes)) < max(len(self.classes), 2):
            raise ValueError("classes must be two or more different names")
        if self.scope.validation:
            raise ValueError("scope.validation is earned on held-back crops, not set")
        return self

    def with_network(self, name: str) -> "ClassifierRecipe":
        if (chosen := NETWORKS.get(name.strip().lower())) is None:
            raise InputError(name, "is not a network", f"choose from {', '.join(NETWORKS)}")
        architecture, side_px = chosen
        spec = self.input.model_copy(update={"crop_px": side_px})
        budgets = {
            "gpu": self.gpu.model_copy(update=GENTLE),
            "cpu": self.cpu.model_copy(update=GENTLE),
        }
        return self.model_copy(update={"architecture": architecture, "input": spec, **budgets})


def is_classifier_recipe(name_or_path: str) -> bool:
    """A file is one if it has a scope."""
    if name_or_path.strip().lower() in built_in_names(RECIPE_FOLDER):
        return True
    file = Path(name_or_path)
    return file.is_file() and bool(re.search(r"(?m)^\s*\[?\s*scope\b", read_text(file, MAX_BYTES)))


def load_classifier_recipe(name_or_path: str | Path) -> ClassifierRecipe:
    return read_settings(ClassifierRecipe, RECIPE_FOLDER, name_or_path)
