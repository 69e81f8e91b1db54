"""A recipe: which network to train, on what, and for how long."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from vetcasa.core.errors import InputError
from vetcasa.core.settings import read_settings
from vetcasa.inference import Architecture, Bundle, HeadLengths, InputSpec, Manifest
from vetcasa.inference.manifest import Record
from vetcasa_export.architectures.yolo.objective import Overlap

RECIPE_FOLDER = Path(__file__).parents[1] / "recipes"
Share = Annotated[float, Field(ge=0, le=1)]


class Schedule(Record):
    steps: PositiveInt
    batch: Annotated[int, Field(ge=2)]
    learning_rate: PositiveFloat
    weight_decay: Share = 0.02
    optimizer: Literal["adamw", "muon"] = "adamw"
    freeze_norms: bool = False
    """Keep the batch normalisation's statistics, which a few pictures would skew."""

    def scaled(self, factor: float) -> "Schedule":
        return self.model_copy(update={"steps": max(round(self.steps * factor), 1)})


class Budget(Record):
    """The work done on one kind of device."""

    crop_px: Annotated[int, Field(gt=0, le=1024, multiple_of=32)]
    reuse: PositiveFloat
    """How often a scene is shown, on average, for each time one is rendered."""
    detector: Schedule
    follower: Schedule | None = None
    verifier: Schedule | None = None
    """Its batch is of candidates."""

    def with_steps(self, steps: int | None) -> "Budget":
        """The same budget with another length. Every schedule keeps in proportion."""
        factor = 1 if steps is None else steps / self.detector.steps
        scaled = {name: each.scaled(factor) for name, each in self if isinstance(each, Schedule)}
        return self.model_copy(update=scaled)


class Training(Record):
    """How to train, whatever the network."""

    real_share: Share = 0.2
    """The share of scenes cut from labelled pictures, when there are any."""
    gpu: Budget
    cpu: Budget

    def budget(self, device_type: str) -> Budget:
        return self.cpu if device_type == "cpu" else self.gpu


class BoxOptions(Record):
    """How a box detector learns."""

    overlap: Overlap = "ciou"
    focal_gamma: Annotated[float, Field(ge=0, le=5)] = 0
    mosaic: Share = 0
    """The share of images pieced together from four scenes."""


class Recipe(Training):
    name: str
    decoder: Literal["points", "boxes"] = "points"
    classes: tuple[str, ...] = ("sperm", "pinhead", "cluster")
    counted: tuple[str, ...] = ("sperm",)
    architecture: Architecture
    follower: Architecture | None = None
    verifier: Architecture | None = None
    input: InputSpec = Field(default_factory=InputSpec)
    head_length_px: HeadLengths
    thresholds: dict[str, float]
    boxes: BoxOptions = Field(default_factory=BoxOptions)

    @property
    def follower_input(self) -> InputSpec:
        binning = self.follower.options.get("binning", 1) if self.follower else 1
        multiple_px = self.input.multiple_px // binning
        return self.input.model_copy(update={"binning": binning, "multiple_px": multiple_px})

    @model_validator(mode="after")
    def _consistent(self) -> "Recipe":
        if self.input.binning > 1 or self.architecture.options.get("binning", 1) > 1:
            raise ValueError("only a follower may have binning, among its options")
        if self.architecture.name.startswith("yolo") != (self.decoder == "boxes"):
            raise ValueError('the YOLO architectures, and no others, take decoder = "boxes"')
        if self.follower and self.follower.options.get("binning", 1) not in (1, 2):
            raise ValueError("a follower's binning must be 1 or 2")
        if self.verifier and not self.follower:
            raise ValueError("a verifier needs a follower too")
        if self.decoder == "boxes":
            if self.follower:
                raise ValueError("only a point detector has a follower")
            if not self.counted or not set(self.counted) <= set(self.classes):
                raise ValueError("counted must name one or more of the classes")
            if not {"candidate", "sperm", "overlap"} <= self.thresholds.keys():
                raise ValueError("thresholds must give candidate, sperm and overlap")
            if not all(0 < value < 1 for value in self.thresholds.values()):
                raise ValueError("thresholds must be between 0 and 1")
            self.architecture.options["classes"] = len(self.classes)
        return self


MANIFEST_KEYS = Recipe.model_fields.keys() & Manifest.model_fields.keys()


def load_recipe(name_or_path: str | Path) -> Recipe:
    return read_settings(Recipe, RECIPE_FOLDER, name_or_path)


def recipe_for(bundle: Bundle, training: str | Path) -> Recipe:
    """The recipe that goes on from a bundle: its networks, trained as the named file says."""
    if bundle.manifest.task != "detect" or bundle.manifest.head_length_px is None:
        raise InputError(bundle.path, "cannot be trained further", "give a detector trained here")
    return Recipe(
        **dict(read_settings(Training, RECIPE_FOLDER / "further", training)),
        **{key: getattr(bundle.manifest, key) for key in MANIFEST_KEYS},
        follower=bundle.follower.manifest.architecture if bundle.follower else None,
        verifier=bundle.verifier.manifest.architecture if bundle.verifier else None,
        boxes=bundle.manifest.training.get("boxes", {}),
    )
