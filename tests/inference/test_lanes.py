import pytest

from tests.inference import lane_checks


@pytest.mark.parametrize("check", lane_checks.ALL)
def test_buffers_streams_and_graphs(check, driver):
    check(driver.copy)
