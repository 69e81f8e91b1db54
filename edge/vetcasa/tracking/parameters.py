"""The tunable numbers of the `casa` tracker."""

import math
from dataclasses import dataclass

import numpy as np

from vetcasa.core.errors import InputError

PerGait = tuple[float, float, float, float]


@dataclass(frozen=True, kw_only=True)
class CasaParameters:
    """How `casa` expects cells to move and the detector to err, and which tracks it keeps.

    The defaults were fitted together. `benchmarks/fit_tracker.py` searches for better ones.
    """

    # Motion. A `PerGait` has one value for each of: static, gliding, darting, swinging.
    gait_shares: PerGait = (0.28, 0.08, 0.05, 0.59)
    """Among new tracks, and after a change of gait."""
    gait_duration_s: float = 13
    first_velocity_var: PerGait = (0, 320, 5400, 14000)
    """(µm/s)² per axis, of a new track."""
    velocity_noise: PerGait = (0, 77, 1900, 440)
    """(µm/s)² gained per second."""
    speed_change_noise: PerGait = (0, 1.4, 0.84, 0.057)
    """The same per unit of speed², along the heading."""
    turn_noise: PerGait = (0, 0.4, 2.5, 0.3)
    """The same across the heading."""
    position_noise_um2_s: PerGait = (0.36, 1.2, 29, 5.8)
    head_nod_var_um2: PerGait = (0, 0, 0.057, 0.35)
    """Of the head about its path, along the heading."""
    head_swing_var_um2: PerGait = (0, 0, 1.5, 4.5)
    """The same across the heading."""
    leap_chance: float = 0.003
    """Of a step that no gait explains: a collision, or a box that snaps to another part."""
    leap_var_um2: float = 2.7
    """Added to the square of the usual step."""

    # Course. Over several beats the swing cancels, and a progressive cell goes on the same way.
    course_memory_s: float = 0.5
    course_lookahead_s: float = 0.3
    min_course_s: float = 0.15
    course_swing_um: float = 2.5
    course_turn_per_speed: float = 0.45
    kept_course_odds: float = 2
    broken_course_odds: float = 0.05
    course_proof_odds: float = 1.5
    """A change of course cannot bring a link's odds below this."""

    # Size and score. A cell's size has a variance, in units of its size noise.
    any_size_chance: float = 0.008
    """That a box's size says nothing of its cell."""
    size_var_per_s: float = 1.3
    size_var_per_surprise: float = 0.54
    size_noise_update_share: float = 0.04
    field_size_noise_weight: float = 4.6
    """Of the field's size noise, against the cell's own."""
    min_size_var_px2: float = 0.01
    score_update_share: float = 0.15

    # The detector
    first_position_noise: float = 0.4
    """In µm or pixels, whichever is larger, until the field's own is learnt."""
    min_position_var_um2: float = 0.01
    false_per_um2: float = 9.1e-5
    """False detections in each frame."""
    lasting_false_odds: float = 0.02
    """That a false detection is seen again and again, as a cell is."""
    duplicates_per_um2: float = 0.005
    """False detections that are a second, weaker peak on the same head."""
    max_duplicate_score: float = 0.5
    max_duplicate_distance_um: float = 5
    miss_chance: float = 0.065
    """Of n misses running in plain view: this / (1 + (n - 1) * `miss_chance_falloff`)."""
    miss_chance_falloff: float = 5.7
    hiding_distance_um: float = 3.3
    """A cell expected this near another may be hidden by it."""
    max_hiding_margin_um: float = 3.4
    emerge_chance: float = 0.053
    """Per frame, from under another cell."""

    # Cells that come and go, per frame. Most do so at the border, and all are new in the first.
    births_per_um2: float = 2e-6
    border_births_per_um2: float = 4.1e-5
    first_frame_births_per_um2: float = 0.0016
    border_width_um: float = 5.8
    exit_chance: float = 0.001
    border_exit_chance: float = 0.26
    low_score_exit_chance: float = 0.5

    # The search around each forecast
    search_radius_sds: float = 3.9
    live_search_margin_um: float = 2.9
    hindsight_search_margin_um: float = 10
    max_search_radius_um: float = 45

    # Linking
    min_new_track_link_odds: float = 0.1
    """Below 1, because hindsight can only weigh a chain that exists."""
    sure_link_log_odds: float = 5
    """A link that leads its best rival by this much is not decided again.

    Against a swap, the leads of both links count together.
    """
    hindsight_lag_s: float = 0.3
    lookahead_stride_s: float = 0.012
    """By which each step ahead is longer than the last."""
    min_lookahead_odds: float = 1.7e-4
    """Of a link against a birth. No lookahead would save a weaker one."""
    max_lookahead_rivals: int = 2
    """Of a track's candidates besides the live pass's choice, the likeliest that are followed."""
    unlisted_links_share: float = 0.2
    """Of a track's later chances, those that are not among hindsight's candidates."""
    fresh_start_chance: float = 0.0061
    """That a cell goes on in a way that owes nothing to its past."""
    agreed_links_to_rejoin: int = 8
    """After these, hindsight takes the live pass's state for a track as its own."""
    frames_to_end_chain: int = 3
    ended_chain_resumes_chance: float = 0.005
    min_real_odds: float = 0.001
    """That a track is a real cell."""
    max_real_odds: float = 1e6

    # Ending a track
    max_gap_s: float = 2.5
    misses_to_end_new_track: float = 2.8
    misses_allowed_per_point: float = 3.8
    real_odds_to_outlast_misses: float = 470
    min_forecast_density_per_um2: float = 0.0012

    # Which tracks count. A point adds its score's excess over `min_mean_score` to the evidence.
    min_track_s: float = 0.07
    min_mean_score: float = 0.4
    evidence_lost_per_miss: float = 0.2
    evidence_lost_per_hidden_frame: float = 0.05
    evidence_to_confirm: float = 2
    max_evidence_dip_per_fps: float = 0.15
    """The most that a weak stretch may lose and remain part of its track."""
    min_score_for_live_id: float = 0.5
    """A weaker detection gets its live id when it is seen again."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            limit = 1 if name.endswith(("_chance", "_share", "_shares", "_score")) else 1e9
            if CasaParameters.__annotations__[name] is int and not isinstance(value, int):
                raise InputError(name, f"is {value}", "give a whole number")
            if not isinstance(getattr(CasaParameters, name), tuple):
                if not 0 < value < limit:
                    raise InputError(name, f"is {value}", f"keep it between 0 and {limit:g}")
            elif np.shape(value) != (4,) or not all(0 <= each < limit for each in value):
                raise InputError(name, f"is {value}", f"give four values from 0 to {limit:g}")
            elif name == "gait_shares" and not (min(value) and math.isclose(sum(value), 1)):
                raise InputError(name, f"is {value}", "give positive shares that add up to 1")
