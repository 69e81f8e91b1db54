"""What finishing the open sample would do to the standing of others, told before it does."""

from collections.abc import Iterator

from vetcasa.release.record import Record
from vetcasa.reporting.wording import standing_name, standing_reason
from vetcasa.store import Store, folded

_SECOND_EJACULATE = "If this is another ejaculate, give it a name of its own in the details."


def consequences(store: Store, draft: Record) -> Iterator[str]:
    """Word each release that the draft would withdraw, its own included."""
    if draft.details.retest_of:
        tested = store.get(draft.details.retest_of)
        names = [tested.details.animal, tested.details.batch]
        names += [part.animal for part in tested.pooled_from]
        if folded(draft.details.animal) not in map(folded, names):
            yield f"This is a retest of sample {tested.sample}, which is of {names[0]}."
    elif draft.details.batch and draft.details.state != "fresh" and not draft.doses:
        for made in store.search(batch=draft.details.batch):
            if made.released_doses:
                yield (
                    f"Sample {made.sample} made doses of this batch. To let this result count "
                    "for them, enter it as a retest of that sample."
                )
    for sample, standing in store.standings.foresee(draft).items():
        if standing.overrules_verdict:
            name = "This sample" if sample == draft.sample else f"Sample {sample}"
            words = [f"{name} will be {standing_name(standing)}.", standing_reason(standing)]
            is_same_ejaculate = standing.state in ("superseded", "pooled")
            yield " ".join(words + [_SECOND_EJACULATE] * is_same_ejaculate)
