"""A batch's settings, and what a sample's own file or its row of the design adds to them."""

import difflib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from vetcasa.api.sample import new_sample
from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_fps, check_scale
from vetcasa.core.settings import read_toml, refusing
from vetcasa.formats.tables import plain_heading
from vetcasa.studies.experiments.design import DesignRow
from vetcasa.studies.experiments.factors import factor_name

_MISSPELT = 0.82
"""A name this like a setting's is taken for a slip: as a factor it would leave a wrong number."""


class Settings(BaseModel):
    """The settings of the whole batch, or those that a sample's own replace."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    species: str = ""
    um_per_px: float | None = None
    force_scale: bool = False
    fps: float | None = None
    chamber: str | None = None
    dilution: str | None = None
    state: str | None = None
    dilution_confirmed: bool = False

    def checked(self) -> list[Any]:
        """Return what the settings mean, with each profile's content. Raises `InputError`."""
        if self.um_per_px is not None:
            check_scale(self.um_per_px)
        if self.fps is not None:
            check_fps(self.fps)
        sample = new_sample(
            self.species, self.chamber, self.dilution, self.state, self.dilution_confirmed
        )
        meaning = sample.model_dump_json(
            include={"species", "chamber", "details", "is_state_known"}
        )
        return [meaning, self.um_per_px, self.force_scale, self.fps]


class _OwnFile(Settings):
    factors: dict[str, str | bool | int | float | date] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _gather_factors(cls, content: dict[str, Any]) -> dict[str, Any]:
        loose = {key: value for key, value in content.items() if not _is_like_a_setting(key)}
        if not isinstance(named := content.get("factors", {}), dict):
            return content
        return {key: content[key] for key in content if key not in loose} | {
            "factors": loose | named
        }


@dataclass(frozen=True)
class Own:
    """What one source says of one sample."""

    source: str
    settings: dict[str, Any]
    factors: dict[str, str]

    @classmethod
    def of_file(cls, path: Path) -> "Own":
        remedy = f"it may set {', '.join(Settings.model_fields)}; any factor goes under [factors]"
        content = read_toml(_OwnFile, path, remedy).model_dump(exclude_unset=True)
        levels = {name: str(level).strip() for name, level in content.pop("factors").items()}
        return cls._checked(str(path), path.parent, content, levels)

    @classmethod
    def of_words(cls, source: str, folder: Path, words: Mapping[str, str]) -> "Own":
        """Read a row of the design, or the names of the folders above a sample."""
        settings, levels = {}, {}
        for heading, text in words.items():
            key = plain_heading(heading).replace(" ", "_")
            if key in Settings.model_fields:
                settings[key] = text.replace(",", ".") if key in ("um_per_px", "fps") else text
            elif _is_like_a_setting(key):
                remedy = f"write one of {', '.join(Settings.model_fields)}, or rename the factor"
                raise InputError(source, f"{heading} looks like a misspelt setting", remedy)
            else:
                levels[heading] = text
        with refusing(source, "correct it"):
            content = Settings.model_validate(settings).model_dump(exclude_unset=True)
        return cls._checked(source, folder, content, levels)

    @classmethod
    def of_row(cls, row: DesignRow, design: Path) -> "Own":
        return cls.of_words(row.source, design.parent, row.cells)

    @classmethod
    def _checked(
        cls, source: str, folder: Path, settings: dict[str, Any], levels: Mapping[str, str]
    ) -> "Own":
        for kind in settings.keys() & {"species", "chamber"}:
            if settings[kind].lower().endswith(".toml"):
                settings[kind] = os.fspath(folder / settings[kind])
        factors = {factor_name(name, source): level for name, level in levels.items() if level}
        return cls(source, settings, factors)


def _is_like_a_setting(key: str) -> bool:
    name = key.lower().replace("-", "_")
    return name in ("factors", "confirm_dilution") or bool(
        difflib.get_close_matches(name, Settings.model_fields, 1, _MISSPELT)
    )
