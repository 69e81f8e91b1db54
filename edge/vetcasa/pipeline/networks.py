"""A model, ready to run."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from os import PathLike, fspath

from vetcasa.core.errors import InputError
from vetcasa.core.results import Method, ModelInfo
from vetcasa.detection import Detector
from vetcasa.inference import Backend, Bundle, load_bundle, open_backend
from vetcasa.morphology.forms.model import FormModels


@dataclass(frozen=True, slots=True)
class Networks:
    bundle: Bundle
    detector: Backend
    follower: Backend | None = None
    verifier: Backend | None = None
    forms: FormModels = field(default_factory=lambda: FormModels("cpu"), kw_only=True)

    @property
    def backends(self) -> dict[str, Backend]:
        """The back end of each of the bundle's networks, by its role."""
        return {role: opened for role in self.bundle.networks if (opened := getattr(self, role))}

    def detectors(self, head_length_px: float) -> tuple[Detector, Detector]:
        """Return the detector and the follower. A model without a follower uses its detector."""
        detector = Detector(
            self.bundle, self.detector, head_length_px=head_length_px, verifier=self.verifier
        )
        if not (self.bundle.follower and self.follower):
            return detector, detector
        return detector, Detector(
            self.bundle.follower, self.follower, head_length_px=head_length_px
        )


@contextmanager
def open_networks(
    model: str | PathLike[str] | None = None, backend: str = "auto"
) -> Iterator[Networks]:
    """Each call runs on one thread: whole frames share out better, and sum in a fixed order."""
    bundle = load_bundle(None if model is None else fspath(model))
    if bundle.manifest.input.binning > 1:
        raise InputError(bundle.path, "is only a model's follower", "give the folder above it")
    with ExitStack() as stack:
        parts = bundle.networks.items()
        opened = {role: stack.enter_context(open_backend(part, backend)) for role, part in parts}
        forms = stack.enter_context(closing(FormModels(opened["detector"].name)))
        yield Networks(bundle, **opened, forms=forms)


def method_of(networks: Networks, tracker: str) -> Method:
    bundle, detector, follower = networks.bundle, networks.detector, networks.follower
    variant: str = detector.variant
    if follower and follower.variant != variant:
        variant += f", follower {follower.variant}"
    model = ModelInfo(bundle.manifest.name, variant, bundle.fingerprint)
    return Method(model, detector.name, tracker.lower())
