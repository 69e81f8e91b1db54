"""What a bundle says about itself, in manifest.json."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

FORMAT_VERSION = 2

VariantName = Literal["fp32", "fp16", "int8-gpu", "int8-cpu"]
GPU_VARIANTS: tuple[VariantName, ...] = ("fp32", "fp16", "int8-gpu")
CPU_VARIANTS: tuple[VariantName, ...] = ("fp32", "int8-cpu")


def fastest(times: Mapping[VariantName, float]) -> VariantName:
    """The variant to run. A coarser one must be 10% faster, so that timing noise cannot pick it."""
    best, *coarser = (name for name in get_args(VariantName) if name in times)
    for name in coarser:
        if times[name] < 0.9 * times[best]:
            best = name
    return best


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class InputSpec(Record):
    channels: Literal[1, 3] = 1
    """Grey, or for a crop classifier blue, green and red."""
    contrast: Literal["global", "local"] = "global"
    """Whether frames come through `imaging.normalise` or `imaging.normalise_locally`."""
    binning: Literal[1, 2] = 1
    """2 for a point detector that takes the frame at half its size. Its maps are those of the
    whole size, and so are `head_length_px`."""
    multiple_px: PositiveInt = 32
    """A frame's height and width are padded to multiples of this."""
    crop_px: PositiveInt | None = None
    """The side of the square crops that the network takes, if it does not take frames."""
    letterbox_px: tuple[PositiveInt, PositiveInt] | None = None
    """For a wrapped model: the rows and columns into which every frame is fitted."""

    @model_validator(mode="after")
    def _frames_are_grey(self) -> "InputSpec":
        if self.channels > 1 and not self.crop_px:
            raise ValueError("only crops may be in colour")
        return self


class HeadLengths(Record):
    """The head lengths that the network knows.

    Larger heads are shrunk to `target`. Smaller ones are enlarged only to `low`, since enlarging
    costs time and adds no detail.
    """

    low: PositiveFloat
    target: PositiveFloat
    high: PositiveFloat

    @model_validator(mode="after")
    def _ordered(self) -> "HeadLengths":
        if not self.low <= self.target <= self.high:
            raise ValueError("low, target and high must not decrease")
        return self

    def factor(self, head_length_px: float) -> float:
        """By how much to resize a frame whose heads are that long."""
        if head_length_px > self.high:
            return self.target / head_length_px
        return max(self.low / head_length_px, 1.0)


class Architecture(Record):
    name: str
    options: dict[str, Any] = Field(default_factory=dict)


class Validation(Record):
    """How a model did on a lab's confirmed crops from samples that it had not learnt from."""

    species: str
    stain: str
    um_per_px: PositiveFloat
    crops: PositiveInt
    samples: PositiveInt
    sensitivity: NonNegativeFloat
    specificity: NonNegativeFloat
    """Both of the class whose percentage is reported."""
    mean_error_points: NonNegativeFloat
    worst_error_points: NonNegativeFloat
    """How far a sample's percentage was from the confirmed one."""


class Scope(Record):
    """What a crop classifier is for."""

    assay: Literal["heads", "shape", "acrosome", "live", "forms"]
    magnification: str = ""
    um_per_px: tuple[PositiveFloat, PositiveFloat]
    """The finest and the coarsest scale."""
    span_heads: Annotated[float, Field(ge=1, le=3)] = 2
    """The side of the network's input, in the species' head lengths."""
    head_aspect: PositiveFloat | None = None
    """Crops are stretched sideways until the species' normal head has this length to width."""
    validation: Validation | None = None
    """Only a model that passed has one."""


class Manifest(Record):
    format_version: int = FORMAT_VERSION
    name: str
    task: Literal["detect", "classify", "embed"]
    decoder: str
    input: InputSpec = Field(default_factory=InputSpec)
    strides: tuple[PositiveInt, ...] = ()
    """For the `boxes` decoder, the stride of each plane of cells. Empty: absolute positions."""
    classes: tuple[str, ...] = ()
    counted: tuple[str, ...] = ("sperm",)
    """For the `boxes` decoder, the classes that are counted and tracked as cells."""
    head_length_px: HeadLengths | None = None
    scope: Scope | None = None
    thresholds: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    architecture: Architecture
    training: dict[str, Any] = Field(default_factory=dict)
    variants: tuple[VariantName, ...] = ("fp32",)
    """The precisions that kept their accuracy at export, one ONNX file each."""
    variant_errors: dict[VariantName, NonNegativeFloat] = Field(default_factory=dict)
    """How far each is from FP32 on the reference frames; see `agreement.output_error`."""
    cpu_variant: VariantName = "fp32"
    """For a CPU without INT8 dot products. One that has them times both variants itself."""
    has_follower: bool = False
    has_verifier: bool = False
    """Recorded so that a copy which lost such a folder is refused, not run without it."""
    checksums: dict[str, str] = Field(default_factory=dict)
    """SHA-256 by file name."""

    @model_validator(mode="after")
    def _consistent(self) -> "Manifest":
        if not {"fp32", self.cpu_variant} <= set(self.variants):
            raise ValueError("variants must include fp32 and cpu_variant")
        if self.scope and not (self.input.crop_px and len(self.classes) > 1):
            raise ValueError("a crop classifier needs input.crop_px and two or more classes")
        return self
