"""A species' cut-offs, applied to windows."""

import numpy as np
from numpy.typing import NDArray

from vetcasa.core.measures import Grade, Windows, is_motile
from vetcasa.motility.stillness import still_reach_um
from vetcasa.profiles import Gate, Species

ASSUMED_SWIMMING_UM_S = 30.0
"""The least that a field's usual swimmer is taken to do, also where there is none."""

WEAK_SHARE = 0.7
WANDER_HEADS = 1.8
MIN_WANDER_S = 0.3


def grade(
    windows: Windows, moves: NDArray[np.bool_], species: Species, noise_speed_um_s: float
) -> None:
    """Set `grade` and `progressive`. Only a window that `moves` can be motile."""
    values = {name: windows[name] for name in Gate.model_fields}
    # Noise must not lift a cell over a VCL cut-off.
    without_noise = np.sqrt(np.maximum(values["vcl_um_s"] ** 2 - noise_speed_um_s**2, 0))
    values["vcl_um_s"] = np.maximum(without_noise, values["vap_um_s"])

    def passes(gate: Gate) -> NDArray[np.bool_]:
        return np.all([values[name] >= least for name, least in gate if least], axis=0)

    motile = moves & (passes(species.motile) | passes(species.motile_in_place))
    windows["grade"] = np.select(
        [~motile, passes(species.rapid), passes(species.medium)],
        [Grade.STATIC, Grade.RAPID, Grade.MEDIUM],
        Grade.SLOW,
    )
    windows["progressive"] = motile & passes(species.progressive)


def still_the_wanderers(windows: Windows, species: Species) -> None:
    """Among touching dead cells a weak track hops from head to head. It must travel to count."""
    if not len(windows):
        return
    usual = np.sort(windows["confidence"])[3 * len(windows) // 4]
    reach_um = WANDER_HEADS * species.head_length_um * np.sqrt(windows["duration_s"])
    wanders = (windows["confidence"] < WEAK_SHARE * usual) & (windows["extent_um"] < reach_um)
    wanders &= windows["duration_s"] >= MIN_WANDER_S
    windows["grade"][wanders] = Grade.STATIC
    windows["progressive"][wanders] = False


def weigh(windows: Windows, is_long: NDArray[np.bool_], noise_um: float) -> None:
    """Set `weight`, and ungrade the windows too brief for a usual swimmer to leave the noise.

    The rule looks at a window's length and not at what it shows, or it would keep the brief
    swimmers and drop the brief dead cells.
    """
    swimmers = np.sort(windows["vsl_um_s"][is_motile(windows)])
    usual_um_s = max(swimmers[len(swimmers) // 2] if len(swimmers) else 0, ASSUMED_SWIMMING_UM_S)
    duration_s = windows["duration_s"].astype(np.float64)
    brief = ~is_long & (usual_um_s * duration_s <= 1.2 * still_reach_um(noise_um, duration_s))
    windows["grade"][brief] = Grade.UNGRADED
    windows["progressive"][brief] = False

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
