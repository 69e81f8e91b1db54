"""A model, ready to run."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from os import PathLike, fspath

from vetcasa.core.results import Method, ModelInfo
from vetcasa.inference import Backend, Bundle, load_bundle, open_backend
from vetcasa.morphology.forms.model import FormModels


@dataclass(frozen=True, slots=True)
class Networks:
    bundle: Bundle
    detector: Backend
    judge: Backend | None = None
    forms: FormModels = field(default_factory=lambda: FormModels("cpu"), kw_only=True)


@contextmanager
def open_networks(
    model: str | PathLike[str] | None = None, backend: str = "auto"
) -> Iterator[Networks]:
    """Each call runs on one thread: whole frames share out better, and sum in a fixed order."""
    bundle = load_bundle(None if model is None else fspath(model))
    with ExitStack() as stack:
        detector = stack.enter_context(open_backend(bundle, backend))
        judge = stack.enter_context(open_backend(bundle.judge, backend)) if bundle.judge else None
        forms = stack.enter_context(closing(FormModels(detector.name)))
        yield Networks(bundle, detector, judge, forms=forms)


def method_of(networks: Networks, tracker: str) -> Method:
    bundle, detector, judge = networks.bundle, networks.detector, networks.judge
    variant: str = detector.variant
    if judge and judge.variant != variant:
        variant += f", judge {judge.variant}"
    model = ModelInfo(bundle.manifest.name, variant, bundle.fingerprint)
    return Method(model, detector.name, tracker.lower())
