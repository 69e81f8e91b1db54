"""What finishing the open sample would do to the standing of others, told before it does."""

from collections.abc import Iterator

from vetcasa.release.record import Record
from vetcasa.reporting.wording import standing_name, standing_reason
from vetcasa.store import Store, plain_name

_SECOND_EJACULATE = "If this is another ejaculate, give it a name of its own in the details."
_POOL_STAYS = "This result does not change the pool's doses: for that, undo it and pool again."


def consequences(store: Store, draft: Record) -> Iterator[str]:
    """Word each release that the draft would withdraw, its own included, or would restore."""
    if draft.details.retest_of:
        tested = store.get(draft.details.retest_of)
        names = [tested.details.animal, tested.details.batch]
        names += [part.animal for part in tested.pooled_from]
        if plain_name(draft.details.animal) not in map(plain_name, names):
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
            words += [_POOL_STAYS] * (standing.state == "pooled")
            yield " ".join(words + [_SECOND_EJACULATE] * is_same_ejaculate)
        elif draft.reason and sample != draft.sample and standing.state == "for_release":
            was = store.get(sample).standing
            words = [f"Sample {sample} will be for release again."]
            yield " ".join(words + ([f"This will no longer count: {was.reason}"] if was else []))
    yield from _beside_unnamed(store, draft)


def _beside_unnamed(store: Store, draft: Record) -> Iterator[str]:
    """Question a name such as `E7` after an unnamed ejaculate, which may only have lacked it."""
    name, animal = plain_name(draft.details.ejaculate), plain_name(draft.details.animal)
    is_ordinal = len(name) == 1 and name.isdigit()
    if not name or is_ordinal or not draft.doses or draft.reason:
        return
    for other in store.standings.of_animal(animal, draft.day):
        if other.ejaculate or other.stock or not other.is_measurement:
            continue
        if store.standings.of(other.sample, other.revision).state in ("for_release", "pooled"):
            yield (
                f"Sample {other.sample} is of this animal too, and names no ejaculate. If this "
                "is the same one, leave its name out here, or it is released twice."
            )
