"""What a fit comes to: its figures, and a profile to adopt."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import tomli_w
from numpy.typing import ArrayLike

from vetcasa.profiles.models import Profile

P = TypeVar("P", bound=Profile)


@dataclass(frozen=True)
class Fit(Generic[P]):
    figures: dict[str, Any]
    profile: P | None
    reason: str | None = None
    """Why there is no profile."""

    @classmethod
    def refused(cls, reason: str) -> "Fit[P]":
        return cls({}, None, reason)

    def toml(self) -> str:
        assert self.profile is not None
        heading = "# Fitted to a reference method. comparison.pdf says how well.\n"
        return heading + tomli_w.dumps(self.profile.model_dump(exclude_defaults=True))


def fitted_name(name: str) -> str:
    return f"{name.removesuffix('-fitted')[:73]}-fitted"


def rms(errors: ArrayLike) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))
