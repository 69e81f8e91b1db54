import importlib.util
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")

# Each worker has one core. Torch's threads would spin, waiting for a second.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")

# Expected values are those of the variants that export chose, whatever this CPU would choose.
os.environ["VETCASA_CPU_PRECISION"] = "fixed"

SHARED = Path(__file__).resolve().parents[2] / "shared"


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def program():
    """Finds a system program by name. Without it the test skips, and under CI it fails."""
    return lambda name: shutil.which(name) or missing(f"{name} is not installed")


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        missing(f"no real recordings at {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def data(shared):
    return shared / "data"


@pytest.fixture(scope="session")
def yardstick(shared):
    """The scoring functions that come with the recordings."""
    spec = importlib.util.spec_from_file_location("score", shared / "tools" / "score.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
