import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from vetcasa.core.errors import UnavailableError
from vetcasa.station.assays.still_store import StillStore
from vetcasa.store import Store
from vetcasa.store.footage import RESERVE_BYTES


def test_stills_leave_the_disk_s_reserve_to_the_results(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=RESERVE_BYTES))
    with Store(tmp_path) as store, pytest.raises(UnavailableError, match="no room"):
        StillStore(store).keep(1, "heads", np.zeros((64, 64, 3), np.uint8))
