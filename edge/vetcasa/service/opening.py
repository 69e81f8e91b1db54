"""Opening the store for the service, which is the one that gives out numbers."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vetcasa.core.errors import UnavailableError
from vetcasa.service.configuration import Configuration
from vetcasa.store import Store
from vetcasa.store.backup import RESTORED
from vetcasa.store.safekeeping.checking import check_not_behind
from vetcasa.store.safekeeping.delivered import take_in
from vetcasa.store.store import PLACES

log = logging.getLogger(__name__)


@contextmanager
def open_store(configuration: Configuration, data_dir: Path) -> Iterator[Store]:
    """Open the store. One that is behind its own results is refused, unless it was restored."""
    with Store(data_dir) as store:
        database, name = store.database, configuration.analyzer
        folders = configuration.files.folders(data_dir)
        if database.state(RESTORED) is not None:
            with database.transaction():
                intake = take_in(store, folders, {name, *store.names()})
                database.set_state(RESTORED, None)
            log.info("%d results from after the backup were taken in", intake.results)
            for note in intake.notes:
                log.warning("%s", note)
        # A stick stops only a store that would number from 1. Otherwise the status tells of it.
        check_not_behind(store, folders[:1] if store.numbers.last_sample() else folders, name)
        with suppress(UnavailableError):
            store.clock.remember()  # this also syncs what a killed process wrote and did not sync
            outside = [str(each.absolute()) for each in folders if each.parent != data_dir]
            places = json.dumps({"analyzer": name or store.own_name(), "folders": outside})
            if database.state(PLACES) != places:
                database.set_state(PLACES, places)
        yield store
