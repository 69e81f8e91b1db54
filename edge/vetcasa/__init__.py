"""A sperm analyzer for veterinary semen labs.

Each name is imported at its first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vetcasa.core.version import VERSION

if TYPE_CHECKING:
    from vetcasa.api.analysis import analyze
    from vetcasa.api.batch import batch
    from vetcasa.api.comparison import compare
    from vetcasa.api.demonstration import demo
    from vetcasa.api.detection import detect
    from vetcasa.api.measurement import measure
    from vetcasa.api.morphology import assay
    from vetcasa.api.regrading import regrade, regrade_batch
    from vetcasa.api.scaling import scale
    from vetcasa.core.errors import InputError
    from vetcasa.tracking import create_tracker

__version__ = VERSION
__all__ = [
    "InputError",
    "analyze",
    "assay",
    "batch",
    "compare",
    "create_tracker",
    "demo",
    "detect",
    "measure",
    "regrade",
    "regrade_batch",
    "scale",
]

_MODULES = {
    "InputError": "core.errors",
    "analyze": "api.analysis",
    "assay": "api.morphology",
    "batch": "api.batch",
    "compare": "api.comparison",
    "create_tracker": "tracking",
    "demo": "api.demonstration",
    "detect": "api.detection",
    "measure": "api.measurement",
    "regrade": "api.regrading",
    "regrade_batch": "api.regrading",
    "scale": "api.scaling",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'vetcasa' has no attribute {name!r}")
    return getattr(import_module(f"vetcasa.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
