"""A sample's result. The attributes are the keys of result.json, and None is a withheld value."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from vetcasa.core.notices import CONCENTRATION, PROGRESSIVE_MOTILITY, TOTAL_MOTILITY, Notice
from vetcasa.core.quantities import QUANTITIES, gate_value

SCHEMA_VERSION = 1
ESTIMATES = (CONCENTRATION, TOTAL_MOTILITY, PROGRESSIVE_MOTILITY)
"""The values that have an interval."""


@dataclass(frozen=True)
class ModelInfo:
    name: str
    variant: str
    sha256: str


@dataclass(frozen=True)
class Method:
    """What made the tracks. Tracks read from a file leave the defaults."""

    model: ModelInfo | None = None
    backend: str | None = None
    tracker: str | None = None


@dataclass(frozen=True)
class Values:
    """What is measured, for one field or for a whole sample."""

    frames: int
    cells_per_frame: float | None
    total_motility_pct: float | None
    progressive_motility_pct: float | None
    concentration_m_per_ml: float | None
    intervals_95: dict[str, tuple[float, float] | None]
    cells_graded: float
    speed_classes_pct: dict[str, float | None]
    who_grades_pct: dict[str, float | None] | None
    kinematics: dict[str, float | None]
    agglutination_pct: float | None
    clustered_cells_per_frame: float | None
    pinheads_per_frame: float | None
    debris_per_frame: float | None
    kinematics_sd: dict[str, float | None] = field(default_factory=dict, kw_only=True)
    progressive_kinematics: dict[str, float | None] = field(default_factory=dict, kw_only=True)
    """Both are empty in a result from version 0.1.0."""
    gates_pct: dict[str, float | None] = field(default_factory=dict, kw_only=True)
    """The share of all free sperm in each of the species' named gates."""


@dataclass(frozen=True)
class FieldResult(Values):
    field: int
    source: str
    distinct_frames: int
    duration_s: float
    fps: float
    measured_fps: float
    um_per_px: float
    size_px: tuple[int, int] | None
    drift_um_s: float
    position_noise_um: float | None
    frames_used: int | None = None
    frames_repeated: int | None = None
    frames_left_out: dict[str, int] | None = None
    """By reason. The three add up to `frames`, or are None in a result that did not count them."""
    measured_head_length_um: float | None = None
    """Of the typical head, to set beside the species' own as a check on the scale."""


@dataclass(frozen=True)
class HeadProposal:
    """What morphology while tracking proposes. Its model is not validated on real cells."""

    normal_heads_pct: float | None
    vacuoles_pct: float | None
    """Both of the cells that could be classified."""
    reason: str | None
    """Why there are no percentages."""
    tracks: dict[str, int]
    """By verdict."""
    model_sha256: str | None


@dataclass(frozen=True)
class FormShares:
    """The droplets and tail defects in a sample's fields. They say nothing of head shape."""

    origin: Literal["proposed", "confirmed", "measured"]
    """Confirmed by enough answers, or measured by a model that the laboratory validated."""
    shares_pct: dict[str, float | None]
    intervals_95: dict[str, tuple[float, float] | None]
    uncorrected_pct: dict[str, float | None]
    """The model's own shares, before any answer."""
    cells: dict[str, float]
    """Per frame and summed over the fields, by proposed form."""
    answers: int
    answers_wanted: int
    reason: str | None = None
    """Why there are no shares."""
    model_sha256: str | None = None


@dataclass(frozen=True)
class SampleResult(Values):
    warnings: tuple[Notice, ...]
    um_per_px: float | None
    fps: float | None
    species: dict[str, Any]
    chamber: dict[str, Any] | None
    dilution: str | None
    model: ModelInfo | None
    backend: str | None
    tracker: str | None
    vetcasa_version: str
    fields: tuple[FieldResult, ...]
    proposed_morphology: HeadProposal | None = None
    forms: FormShares | None = None
    """None where no tail was looked at."""
    measured_head_length_um: float | None = None
    """The median of the fields'."""
    state: str | None = None
    """Of the semen. None where it was not given."""
    dilution_confirmed: bool = False
    implausible_m_per_ml: float | None = None
    """The count that is withheld, kept so that it can be checked again with other details."""

    @property
    def fields_to_show(self) -> list[int]:
        """The fields' numbers, beginning with those whose motility counts."""
        ranked = sorted(self.fields, key=lambda each: each.total_motility_pct is None)
        return [each.field for each in ranked]

    def to_json(self) -> str:
        content = {"schema_version": SCHEMA_VERSION, **asdict(self)}
        return json.dumps(content, indent=2, allow_nan=False) + "\n"

    def to_dict(self) -> dict[str, Any]:
        """Return exactly what result.json holds."""
        return dict(json.loads(self.to_json()))


def quantities_of(content: Mapping[str, Any]) -> dict[str, float | None]:
    """Pick the reported quantities, by name, out of a result's attributes or its JSON."""
    classes = {f"{name}_pct": share for name, share in content["speed_classes_pct"].items()}
    found = {**content, **classes, **content["kinematics"]}
    return {name: found[name] for name in QUANTITIES if name in found}


def gate_shares(content: Mapping[str, Any]) -> dict[str, float | None]:
    """Pick the named gates' shares, by the names of their values, out of the same."""
    return {gate_value(name): share for name, share in content.get("gates_pct", {}).items()}
