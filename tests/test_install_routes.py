"""What pip brings on each kind of machine."""

from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement

JETPACK_6 = {"platform_release": "5.15.148-tegra", "python_version": "3.10"}
JETPACK_7 = {"platform_release": "6.8.12-tegra", "python_version": "3.12"}
DESKTOP = {"platform_release": "6.8.0-45-generic", "python_version": "3.12"}


def brought(machine, extra):
    """By package, the versions that pip may choose from."""
    allowed = {}
    for needed in map(Requirement, requires("vetcasa")):
        if needed.marker is None or needed.marker.evaluate(machine | {"extra": extra}):
            allowed[needed.name] = needed.specifier & allowed.get(needed.name, "")
    return allowed


@pytest.mark.parametrize("jetson", [JETPACK_6, JETPACK_7])
def test_jetpacks_own_libraries_are_left_in_place(jetson):
    packages = brought(jetson, "tensorrt")
    assert not [name for name in packages if name.startswith(("tensorrt", "opencv", "torch"))]
    assert "1.26.4" in packages["numpy"] and "2.0" not in packages["numpy"]
    assert ("13.0" in packages["cuda-bindings"]) == (jetson is JETPACK_7)


def test_a_desktop_gets_tensorrt_only_when_it_asks():
    assert brought(DESKTOP, "tensorrt").keys() - brought(DESKTOP, "").keys() == {
        "tensorrt",
        "cuda-bindings",
    }
    assert "opencv-python-headless" in brought(DESKTOP, "")
