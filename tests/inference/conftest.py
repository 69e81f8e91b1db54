import sys
from types import SimpleNamespace

import pytest


@pytest.fixture
def driver(monkeypatch):
    """The CUDA driver's double. Whatever a test allocates on it must be freed."""
    from tests.inference.driver_double import DriverDouble

    double = DriverDouble()
    monkeypatch.setattr("vetcasa.inference.engines.cuda.driver", double)
    yield double
    assert not (double.memory or double.streams or double.graphs)


@pytest.fixture
def machine(driver, monkeypatch, tmp_path):
    """A machine with a GPU and TensorRT, both doubles, and an empty engine cache."""
    from tests.inference import tensorrt_double

    world = SimpleNamespace(driver=driver, builds=[], faults={}, refused_loads=0)
    world.fault = world.faults.get
    monkeypatch.setattr(tensorrt_double, "_world", world)
    monkeypatch.setitem(sys.modules, "tensorrt", tensorrt_double)
    monkeypatch.setattr("vetcasa.inference.selection.gpu_obstacle", lambda: None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return world
