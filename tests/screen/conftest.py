import pytest

from tests.screen.driving import Service, Technician, chromium


@pytest.fixture(scope="module")
def browser(program):
    with chromium(program("chromium")) as launched:
        yield launched


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("bench")) as running:
        running.add_protocol()
        yield running


@pytest.fixture
def at_rest(service):
    """The service, which is left with no sample open."""
    yield service
    if sample := service.open_sample():
        service.post(f"samples/{sample['sample']}/cancel")


def _technician(browser, service):
    technician = Technician(browser, service)
    yield technician
    technician.page.close()
    assert technician.faults == []


@pytest.fixture
def tech(browser, at_rest):
    yield from _technician(browser, at_rest)


@pytest.fixture
def colleague(browser, at_rest):
    """At a second screen."""
    yield from _technician(browser, at_rest)
