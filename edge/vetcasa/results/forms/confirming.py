"""Which cells an operator is asked about, and when enough have been answered."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vetcasa.core.forms import FIELD_FORMS, GROUP_PARTS
from vetcasa.core.quantities import NORMAL_FORMS
from vetcasa.profiles import Limit
from vetcasa.results.forms.counting import JudgedField

PAGE = 12
FIRST_ANSWERS = 24
MOST_ANSWERS = 96
"""By then a share that still straddles its limit lies near it, and is taken as it stands."""
_SPREAD = np.array([0.3, *[0.4] * (len(FIELD_FORMS) - 2), 0.4])
"""The standard deviation of an answer that is allowed for, by proposed form."""


class Question(NamedTuple):
    field: int
    track: int
    proposed: str


def straddled(
    intervals_pct: Mapping[str, tuple[float, float]], limits: Mapping[str, Limit]
) -> bool:
    """Tell whether a limit lies inside its share's interval, and none is plainly missed already."""
    in_doubt = False
    for name, limit in limits.items():
        is_bound = name == NORMAL_FORMS  # only the most that they can be is known
        if interval := intervals_pct.get(name):
            (low, high), least = interval, 0 if name in GROUP_PARTS else limit.minimum or 0
            most = 100 if is_bound or limit.maximum is None else limit.maximum
            if high < least or low > most:
                return False
            in_doubt |= low < least or high > most
    return in_doubt


def next_questions(fields: Sequence[JudgedField], seed: int, count: int = PAGE) -> list[Question]:
    """Choose cells that have no answer yet: at random within each proposed form.

    A cell's chance goes with its time in view, as its weight in the shares does. Each question
    goes to the form where it narrows the intervals most.
    """
    waiting: list[tuple[float, Question]] = []
    sizes, asked = np.zeros(len(FIELD_FORMS)), np.zeros(len(FIELD_FORMS))
    for field in fields:
        turns = np.random.default_rng([seed, field.number]).exponential(
            size=field.tracks.max(initial=0) + 1
        )
        sizes += field.cells.sum(axis=0)
        columns = field.tracks, field.forms, turns[field.tracks] / field.weights
        for track, form, turn in zip(*(column.tolist() for column in columns), strict=True):
            if track in field.answers:
                asked[form] += 1
            else:
                waiting.append((turn, Question(field.number, track, FIELD_FORMS[form])))
    waiting.sort(reverse=True)
    queues = [[each for each in waiting if each[1].proposed == form] for form in FIELD_FORMS]
    chosen = []
    for _ in range(min(count, len(waiting))):
        gains = (sizes * _SPREAD) ** 2 / ((asked + 0.3) * (asked + 1.3))
        form = int(np.where([bool(queue) for queue in queues], gains, -1).argmax())
        asked[form] += 1
        chosen.append(queues[form].pop()[1])
    return sorted(chosen, key=lambda question: FIELD_FORMS.index(question.proposed))
