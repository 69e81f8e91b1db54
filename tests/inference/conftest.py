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

    world = SimpleNamespace(driver=driver, builds=[], timings=[], faults={}, refused_loads=0)
    world.fault = world.faults.get
    monkeypatch.setattr(tensorrt_double, "_world", world)
    monkeypatch.setitem(sys.modules, "tensorrt", tensorrt_double)
    monkeypatch.setattr("vetcasa.inference.selection.gpu_obstacle", lambda: None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return world


@pytest.fixture(scope="session")
def small_bundle(tmp_path_factory):
    """A tiny untrained detector and follower, each with all the variants that a GPU takes."""
    from tests.export.networks import write_with_gpu_variants

    folder = tmp_path_factory.mktemp("small")
    follower = write_with_gpu_variants(
        "points", folder / "follower", stem=4, fine=4, coarse=4, depth=0
    )
    return write_with_gpu_variants(
        "points", folder / "model", follower, stem=4, fine=8, coarse=8, depth=0
    )
