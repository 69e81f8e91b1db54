"""The scale of a microscope, for a laboratory that does not know it yet."""

from contextlib import closing
from itertools import islice
from pathlib import Path

from vetcasa.api.paths import AnyPath
from vetcasa.calibration.micrometer import Scale, measure_scale
from vetcasa.calibration.sperm_heads import EstimatedScale
from vetcasa.capture import list_images, read_pages, skip_black_start
from vetcasa.core.errors import InputError
from vetcasa.core.records import Frame, Pixels
from vetcasa.profiles import load_species

PICTURES, STEP = 3, 8
"""A clip is looked at in a few of its first frames, this far apart."""


def scale(
    picture: AnyPath,
    *,
    division_um: float = 10,
    species: AnyPath | None = None,
    model: AnyPath | None = None,
    backend: str = "auto",
) -> Scale | EstimatedScale:
    """Find the µm per pixel of a picture, a clip or a folder of frames. Raises `InputError`.

    It must show a stage micrometer whose shortest ticks are `division_um` apart. With `species`
    it must show sperm instead, and the answer is an estimate with a range, not a calibration.
    """
    path = Path(picture)
    if species is not None:
        from vetcasa.pipeline.networks import open_networks
        from vetcasa.pipeline.sizing import estimate_scale

        profile, pictures = load_species(species), _pictures(path, PICTURES)
        with open_networks(model, backend) as networks:
            return estimate_scale(networks, str(path), pictures, profile)
    try:
        return measure_scale(_pictures(path, 1)[0], division_um)
    except InputError as error:
        if error.source == "division":
            raise InputError("--division-um", error.cause, error.remedy) from error
        if error.source != "picture":
            raise
        remedy = f"{error.remedy}. If it shows sperm, give --species for an estimate"
        raise InputError(path, error.cause, remedy) from error


def _pictures(path: Path, count: int) -> list[Pixels]:
    files = list_images(path) if path.is_dir() else [path]
    with closing(pixels for file in files for pixels in read_pages(file)) as pages:
        frames = skip_black_start(Frame(index, 0, pixels) for index, pixels in enumerate(pages))
        pictures = [frame.pixels for frame in islice(frames, 0, STEP * (count - 1) + 1, STEP)]
    if not pictures:
        raise InputError(path, "holds no picture", "give a picture or a clip")
    return pictures
