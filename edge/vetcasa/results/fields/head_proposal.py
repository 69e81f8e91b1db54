"""What morphology while tracking proposes for a sample. No limit or dose rests on it."""

from collections.abc import Sequence

import numpy as np

from vetcasa.core.measures import MeasuredField
from vetcasa.core.records import HeadVerdict
from vetcasa.core.results import HeadProposal
from vetcasa.results.fields.estimates import rounded

LEAST_TRACKS = 20
LEAST_CLASSIFIED_SHARE = 1 / 3


def propose_heads(fields: Sequence[MeasuredField]) -> HeadProposal:
    """Propose the share of normal heads. Tracks weigh by their frames, so swimmers gain nothing."""
    tracks, cells, with_vacuoles = np.zeros(len(HeadVerdict), int), np.zeros(len(HeadVerdict)), 0.0
    for field in fields:
        windows = field.motility.windows
        verdicts, vacuoles = field.head_verdicts(windows["track"])
        weights = windows["frames"] / max(field.motility.frames, 1)
        firsts = np.unique(windows["track"], return_index=True)[1]
        tracks += np.bincount(verdicts[firsts], minlength=len(tracks))
        cells += np.bincount(verdicts, weights, len(cells))
        with_vacuoles += weights[vacuoles].sum()
    classified = cells[HeadVerdict.NORMAL] + cells[HeadVerdict.ABNORMAL]
    models = [field.observation.heads_model for field in fields if field.observation.heads_model]
    reason = None
    if not models:
        reason = "No head was looked at: it takes a recording at high magnification."
    elif tracks[HeadVerdict.NORMAL] + tracks[HeadVerdict.ABNORMAL] < LEAST_TRACKS:
        reason = f"Fewer than {LEAST_TRACKS} tracks could be classified."
    elif classified < LEAST_CLASSIFIED_SHARE * cells.sum():
        reason = "Too many of the cells were unclassifiable for the rest to speak for them."
    return HeadProposal(
        normal_heads_pct=None if reason else rounded(100 * cells[HeadVerdict.NORMAL] / classified),
        vacuoles_pct=None if reason else rounded(100 * with_vacuoles / classified),
        reason=reason,
        tracks={verdict.name.lower(): int(tracks[verdict]) for verdict in HeadVerdict},
        model_sha256=models[0] if models else None,
    )
