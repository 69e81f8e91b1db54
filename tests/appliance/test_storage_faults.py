import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.appliance.storage_faults import RUNNING, STOPPED


@pytest.mark.parametrize(
    "count", [len(RUNNING + STOPPED), pytest.param(1000, marks=pytest.mark.slow)]
)
def test_nothing_delivered_is_lost_or_mislabelled_and_no_identity_recurs(count):
    command = [sys.executable, "-m", "tests.appliance.storage_faults", str(count)]
    counts = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    print(counts)
    assert all(counts[kind] for kind in (*RUNNING, *STOPPED, "recoveries", "starts refused"))
    assert counts["results"] > count
