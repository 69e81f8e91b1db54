import pytest

from tests.serial_link.cable import Cable
from tests.serial_link.results import ScriptedStation
from vetcasa.serial_link import SerialLink, SerialSettings
from vetcasa.serial_link.delivery import CHANNEL, Delivery
from vetcasa.store import Store


@pytest.fixture
def cable(tmp_path):
    with Cable(tmp_path) as cable:
        yield cable


@pytest.fixture
def station(tmp_path):
    with Store(tmp_path / "data") as store:
        yield ScriptedStation(store)


@pytest.fixture
def outbox(station):
    return station.store.outbox(CHANNEL)


@pytest.fixture
def delivery(outbox):
    return Delivery(outbox)


@pytest.fixture
def link(station, cable):
    return lambda **settings: SerialLink(station, SerialSettings(port=cable.analyzer, **settings))
