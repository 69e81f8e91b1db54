"""Model bundles, and the back ends that run them."""

from vetcasa.inference.backend import Backend, Images, Outputs
from vetcasa.inference.bundle import Bundle, load_bundle
from vetcasa.inference.manifest import Architecture, HeadLengths, InputSpec, Manifest
from vetcasa.inference.selection import BACKENDS, open_backend

__all__ = [
    "BACKENDS",
    "Architecture",
    "Backend",
    "Bundle",
    "HeadLengths",
    "Images",
    "InputSpec",
    "Manifest",
    "Outputs",
    "load_bundle",
    "open_backend",
]
