"""The check that semen which is in doses already does not make doses again."""

from vetcasa.core.errors import InputError
from vetcasa.results.sample import Sample
from vetcasa.store import Store, folded

_AS_RETEST = "enter it as a retest of that sample"


def check_not_made(store: Store, draft: Sample) -> None:
    """Refuse a draft that would make doses, if its names say that it is a pool or stored doses."""
    details = draft.details
    if details.retest_of or not draft.protocol.dose:
        return
    if not details.ejaculate and (pool := _pool_named(store, draft)):
        remedy = f"{_AS_RETEST}, or name the ejaculate if this is an animal"
        raise InputError(f"animal {details.animal}", f"is the name of pool {pool}", remedy)
    if details.batch and details.state != "fresh" and (made := _maker_of_batch(store, draft)):
        cause = f"was made into doses as sample {made}"
        raise InputError(f"batch {details.batch}", cause, _AS_RETEST)


def _pool_named(store: Store, draft: Sample) -> int | None:
    """Return the pool that last made doses under the draft's animal, unless that is its sire."""
    animal, before = folded(draft.details.animal), draft.sample or None
    while found := store.search(animal=animal, before=before, limit=1):
        last, before = found[0], found[0].sample
        if last.pooled_from:
            sires = [folded(part.animal) for part in store.get(last.sample).pooled_from]
            is_mixed = store.standings.undone(last.sample) is None
            return last.sample if is_mixed and animal not in sires else None
        if last.doses:
            break
    return None


def _maker_of_batch(store: Store, draft: Sample) -> int | None:
    """Return the fresh semen that made the draft's batch. One from today it would supersede."""
    details = draft.details
    for made in store.search(batch=details.batch, before=draft.sample or None):
        is_earlier = folded(made.animal) == folded(details.animal) and made.day < draft.day
        if made.state == "fresh" and made.doses and (made.pooled_from or is_earlier):
            return made.sample
    return None
