"""The libraries that plots and subpopulations need, which the analyzer does without."""

from importlib.util import find_spec


def lacking(job: str, *modules: str) -> str | None:
    """Return a note that says why `job` is left out, or None if these modules are installed."""
    if missing := [name for name in modules if find_spec(name) is None]:
        return f"No {job}: {missing[0]} is missing. Run pip install '.[studies]' in the checkout."
    return None
