"""A species' cut-offs, applied to windows."""

import numpy as np
from numpy.typing import NDArray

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


def grade(
    windows: Windows,
    moves: NDArray[np.bool_],
    species: Species,
    noise_speed_um_s: float,
    speed_errors_um_s: NDArray[np.float64],
) -> None:
    """Set `grade`, `progressive` and `borderline`. Only a window that `moves` can be motile.

    A window within its own error of a cut-off counts partly on each side, or filming the same
    cell again would swing a small sample by a whole cell.
    """
    values = {name: windows[name] for name in Gate.model_fields}
    # Noise must not lift a cell over a VCL cut-off.
    without_noise = np.sqrt(np.maximum(values["vcl_um_s"] ** 2 - noise_speed_um_s**2, 0))
    values["vcl_um_s"] = np.maximum(without_noise, values["vap_um_s"])

    with np.errstate(divide="ignore", invalid="ignore"):
        errors = dict.fromkeys(("vcl_um_s", "vsl_um_s", "vap_um_s"), speed_errors_um_s)
        for name, speed in {"lin_pct": "vcl", "wob_pct": "vcl", "str_pct": "vap"}.items():
            errors[name] = np.nan_to_num(100 * speed_errors_um_s / windows[f"{speed}_um_s"])

    def share(gate: Gate) -> NDArray[np.float64]:
        """A half at the cut-off that is hardest to reach, and 0 or 1 from two errors away."""
        shares = np.ones(len(windows))
        for name, least in gate:
            if least:
                error = np.clip(errors.get(name, 0), 1e-9, MAX_ERROR_SHARE * least)
                lead = np.nan_to_num((values[name] - least) / (2 * error), nan=-1).clip(-1, 1)
                shares = np.minimum(shares, 0.5 + lead * (0.75 - 0.25 * lead**2))
        return shares

    motile = moves * np.maximum(share(species.motile), share(species.motile_in_place))
    rapid = np.minimum(motile, share(species.rapid))
    medium = np.maximum(rapid, np.minimum(motile, share(species.medium)))
    progressive = np.minimum(motile, share(species.progressive))
    shares = np.column_stack([motile, medium, rapid, progressive])
    windows["grade"], windows["progressive"] = (
        (shares[:, :3] >= 0.5).sum(axis=1),
        progressive >= 0.5,
    )
    windows["borderline"] = shares - passing_shares(windows)


def _regrade(windows: Windows, rows: NDArray[np.bool_], new: Grade) -> None:
    windows["grade"][rows], windows["progressive"][rows], windows["borderline"][rows] = (
        new,
        False,
        0,
    )


def grade_hoppers_static(windows: Windows, species: Species, watched_s: float) -> None:
    """Grade weak, short-range windows as static: they usually hop between touching dead heads.

    A cell that stays where it is should be seen for all of `watched_s`, or its track is weak too.
    """
    if not len(windows):
        return
    usual = np.sort(windows["confidence"])[3 * len(windows) // 4]
    reach_um = WANDER_HEADS * species.head_length_um * np.sqrt(windows["duration_s"])
    stays = windows["extent_um"] < STAYING_HEADS * species.head_length_um
    seen = np.where(
        stays, windows["duration_s"] / np.maximum(windows["duration_s"], watched_s + 1e-9), 1
    )
    wanders = (windows["confidence"] * seen < WEAK_SHARE * usual) & (
        windows["extent_um"] < reach_um
    )
    wanders &= windows["duration_s"] >= MIN_WANDER_S
    _regrade(windows, wanders, Grade.STATIC)


def weigh(windows: Windows, is_long: NDArray[np.bool_], noise_um: float) -> None:
    """Set `weight`, and ungrade the windows too brief for a usual swimmer to leave the noise.

    The rule looks at a window's length and not at what it shows, or it would keep the brief
    swimmers and drop the brief dead cells.
    """
    swimmers = np.sort(windows["vsl_um_s"][is_motile(windows)])
    usual_um_s = max(swimmers[len(swimmers) // 2] if len(swimmers) else 0, ASSUMED_SWIMMING_UM_S)
    duration_s = windows["duration_s"].astype(np.float64)
    brief = ~is_long & (usual_um_s * duration_s <= 1.2 * static_reach_um(noise_um, duration_s))
    _regrade(windows, brief, Grade.UNGRADED)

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
