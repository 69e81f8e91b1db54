"""A species' cut-offs, applied to windows."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vetcasa.core.measures import Grade, Windows, is_motile, passing_shares
from vetcasa.profiles import Gate, Species
from vetcasa.registration.movement import static_reach_um

ASSUMED_SWIMMING_UM_S = 30.0
"""The least that a field's usual swimmer is taken to do, also where there is none."""

MAX_ERROR_SHARE = 0.2
"""Of a cut-off. Past it, sharing out a brief swimmer would only lower the result."""

WEAK_SHARE = 0.7
WANDER_HEADS = 1.8
STAYING_HEADS = 0.75
MIN_WANDER_S = 0.3

Shares = NDArray[np.float64]


class CutOffs:
    """How much of each window reaches a cut-off.

    A window within its own error of one counts partly on each side, or filming the same cell
    again would swing a small sample by a whole cell.
    """

    def __init__(self, windows: Windows, noise_speed_um_s: ArrayLike) -> None:
        self._values = values = {name: windows[name].astype(float) for name in Gate.model_fields}
        speed_errors = windows["speed_error_um_s"].astype(float)
        self._errors = dict.fromkeys(("vcl_um_s", "vsl_um_s", "vap_um_s"), speed_errors)
        with np.errstate(divide="ignore", invalid="ignore"):
            for name, speed in {"lin_pct": "vcl_um_s", "str_pct": "vap_um_s"}.items():
                self._errors[name] = np.nan_to_num(100 * speed_errors / values[speed])
        # Noise must not lift a cell over a VCL cut-off.
        quiet = np.sqrt(np.maximum(values["vcl_um_s"] ** 2 - np.square(noise_speed_um_s), 0))
        values["vcl_um_s"] = np.maximum(quiet, values["vap_um_s"])

    def reaching(self, name: str, least: Any) -> Shares:
        """Return the share that reaches a cut-off: a half at it, and 0 or 1 from two errors away.

        A column of cut-offs gives rows.
        """
        error = np.clip(self._errors[name], 1e-9, MAX_ERROR_SHARE * least)
        lead = np.nan_to_num((self._values[name] - least) / (2 * error), nan=-1).clip(-1, 1)
        return 0.5 + lead * (0.75 - 0.25 * lead**2)

    def passing(self, gate: Gate) -> Shares:
        """Return the share at the gate's cut-off that is hardest to reach."""
        return np.min([self.reaching(name, least) for name, least in gate if least], axis=0)


def grade(windows: Windows, species: Species, noise_speed_um_s: float, watched_s: float) -> None:
    """Set `grade`, `progressive` and `borderline`."""
    share = CutOffs(windows, noise_speed_um_s).passing
    motile = np.maximum(share(species.motile), share(species.motile_in_place))
    motile *= may_be_motile(windows, species.head_length_um, watched_s)
    rapid = np.minimum(motile, share(species.rapid))
    medium = np.maximum(rapid, np.minimum(motile, share(species.medium)))
    progressive = np.minimum(motile, share(species.progressive))
    shares = np.column_stack([motile, medium, rapid, progressive])
    windows["grade"] = (shares[:, :3] >= 0.5).sum(axis=1)
    windows["progressive"], windows["borderline"] = progressive >= 0.5, 0
    windows["borderline"] = shares - passing_shares(windows)


def may_be_motile(windows: Windows, head_length_um: float, watched_s: float) -> NDArray[np.bool_]:
    """Tell which windows move, less the weak, short-range ones that hop between dead heads.

    A cell that stays where it is should be seen for all of `watched_s`, or its track is weak too.
    """
    if not len(windows):
        return windows["moves"]
    usual = np.sort(windows["confidence"])[3 * len(windows) // 4]
    reach_um = WANDER_HEADS * head_length_um * np.sqrt(windows["duration_s"])
    stays = windows["extent_um"] < STAYING_HEADS * head_length_um
    seen = np.where(
        stays, windows["duration_s"] / np.maximum(windows["duration_s"], watched_s + 1e-9), 1
    )
    hops = (windows["confidence"] * seen < WEAK_SHARE * usual) & (windows["extent_um"] < reach_um)
    return windows["moves"] & ~(hops & (windows["duration_s"] >= MIN_WANDER_S))


def weigh(windows: Windows, noise_um: float) -> None:
    """Set `weight`, and ungrade the windows too brief for a usual swimmer to leave the noise.

    The rule looks at a window's length and not at what it shows, or it would keep the brief
    swimmers and drop the brief dead cells.
    """
    swimmers = np.sort(windows["vsl_um_s"][is_motile(windows)])
    usual_um_s = max(swimmers[len(swimmers) // 2] if len(swimmers) else 0, ASSUMED_SWIMMING_UM_S)
    duration_s, is_long = windows["duration_s"].astype(np.float64), windows["is_long"]
    brief = ~is_long & (usual_um_s * duration_s <= 1.2 * static_reach_um(noise_um, duration_s))
    windows["grade"][brief] = Grade.UNGRADED
    windows["progressive"][brief], windows["borderline"][brief] = False, 0

    # Brief tracks are mostly swimmers', so leaving them out would lower motility. The briefest
    # graded windows stand in for them, each for at most its own frames again.
    frames = windows["frames"]
    peers = np.flatnonzero(~is_long & ~brief)
    lengths = np.unique(duration_s[peers].round(4), return_inverse=True)[1]
    available, wanted = np.bincount(lengths, frames[peers]), frames[brief].sum()
    lent = np.diff(np.minimum(np.cumsum(available), wanted), prepend=0)
    windows["weight"] = frames
    windows["weight"][peers] *= 1 + (lent / available)[lengths]
    windows["weight"][brief] *= 1 - lent.sum() / max(wanted, 1)
