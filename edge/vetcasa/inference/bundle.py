"""A model on disk: a folder of ONNX variants, weights and reference frames, with a manifest."""

import hashlib
import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from vetcasa.core.errors import InputError
from vetcasa.inference.backend import Images, Outputs
from vetcasa.inference.manifest import FORMAT_VERSION, Manifest, VariantName

BUILT_IN_FOLDER = Path(__file__).parent / "models"
DEFAULT_BUNDLE = BUILT_IN_FOLDER / "default"
MANIFEST_FILE = "manifest.json"
WEIGHTS_FILE = "weights.safetensors"
REFERENCE_FILE = "reference.npz"
SHORTLIST_REFERENCE_FILE = "shortlist.npz"
INNER_ROLES = ("follower", "verifier")
"""A detector's other networks. Each is a bundle of its own, in a folder of that name."""
RESTORE = "copy the bundle again, or export it anew"


def onnx_file(variant: VariantName) -> str:
    return "model.onnx" if variant == "fp32" else f"model.{variant}.onnx"


def shortlist_file(variant: VariantName) -> str:
    return onnx_file(variant).replace("model", "shortlist")


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest
    follower: "Bundle | None" = None
    """The small network that finds positions in every frame. Without one, the detector does."""
    verifier: "Bundle | None" = None
    """The network that looks closely at the candidates which the detector doubts."""

    @property
    def inner(self) -> dict[str, "Bundle"]:
        """The bundles inside this one, by their roles."""
        return {role: part for role in INNER_ROLES if (part := getattr(self, role))}

    @property
    def networks(self) -> dict[str, "Bundle"]:
        """This bundle and those inside it, by their roles."""
        return {"detector": self} | self.inner

    @property
    def fingerprint(self) -> str:
        """Changes with all that can change a result: a file, a threshold or an inner bundle."""
        manifests = "".join(part.manifest.model_dump_json() for part in self.networks.values())
        return checksum(manifests.encode())[:16]

    def read(self, name: str) -> bytes:
        """A file's content. It is checked at each reading, since a service outlives its files."""
        file = self.path / name
        if name not in self.manifest.checksums or file.parent != self.path:
            raise InputError(file, "the manifest lists no such file in this bundle", RESTORE)
        try:
            content = file.read_bytes()
        except OSError as error:
            raise InputError(file, f"cannot be read ({error.strerror})", RESTORE) from error
        if checksum(content) != self.manifest.checksums[name]:
            raise InputError(file, "fails its checksum, so it is damaged or was edited", RESTORE)
        return content

    def onnx(self, variant: VariantName = "fp32") -> bytes:
        return self.read(onnx_file(variant))

    def has_shortlist(self, variant: VariantName) -> bool:
        """Tell whether a variant also comes as a shortlist graph; see `inference.shortlist`."""
        return shortlist_file(variant) in self.manifest.checksums

    def shortlist(self, variant: VariantName) -> bytes:
        return self.read(shortlist_file(variant))

    def shortlist_reference(self) -> tuple[Images, Outputs]:
        """Typical inputs of the shortlist graph, and its outputs for them in FP32."""
        with np.load(io.BytesIO(self.read(SHORTLIST_REFERENCE_FILE)), allow_pickle=False) as file:
            return file["frames"], file["outputs"]

    def reference_frames(self) -> Images:
        """Typical inputs, on which a back end's output is compared with the ONNX model's."""
        content = self.read(REFERENCE_FILE)
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as archive:
                return archive["frames"]
        except (KeyError, ValueError) as error:
            raise InputError(self.path / REFERENCE_FILE, "holds no frames", RESTORE) from error

    def reference_outputs(self) -> Outputs | None:
        """The FP32 model's outputs for the reference frames. The first bundles do not hold them."""
        with np.load(io.BytesIO(self.read(REFERENCE_FILE)), allow_pickle=False) as archive:
            return archive.get("outputs")


def load_bundle(path: Path | str | None = None) -> Bundle:
    """Read a bundle, by default the built-in one, and check every file in it."""
    folder = DEFAULT_BUNDLE if path is None else Path(path)
    manifest = _read_manifest(folder)
    roles = [role for role in INNER_ROLES if getattr(manifest, f"has_{role}")]
    for role in (role for role in roles if not (folder / role).is_dir()):
        raise InputError(folder, f"has lost its folder {role}", RESTORE)
    bundle = Bundle(folder, manifest, **{role: load_bundle(folder / role) for role in roles})
    for name in sorted({*manifest.checksums, *map(onnx_file, manifest.variants)}):
        bundle.read(name)
    return bundle


def _read_manifest(folder: Path) -> Manifest:
    file = folder / MANIFEST_FILE
    try:
        fields = json.loads(file.read_bytes())
    except OSError as error:
        raise InputError(
            folder,
            f"is not a model bundle ({MANIFEST_FILE}: {error.strerror})",
            "give the folder that vetcasa train or vetcasa export wrote",
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(file, f"is not valid JSON ({error})", RESTORE) from error
    # Before validation: a newer format may have keys that this version would call unknown.
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            file,
            f"has format {version}, from a newer vetcasa; this one reads up to {FORMAT_VERSION}",
            "upgrade vetcasa",
        )
    if version == 1:
        # Its crop classifier, in a folder of its own, is not run: the detector decides alone.
        fields.pop("has_judge", None)
        fields["format_version"] = FORMAT_VERSION
    try:
        return Manifest.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"])) or "the manifest"
        raise InputError(file, f"{key}: {first['msg']}", RESTORE) from error
