"""The libraries that studies need, which the analyzer does without."""

from importlib.util import find_spec

from vetcasa.core.errors import InputError

_MODULES = ("matplotlib", "scipy", "sklearn", "tomli_w")


def require_extra(job: str) -> None:
    """Raise `InputError` unless the `studies` extra is installed."""
    if missing := [name for name in _MODULES if find_spec(name) is None]:
        cause = f"needs {missing[0]}, which is not installed"
        raise InputError(job, cause, "run: pip install '.[studies]' in the checkout")
