"""Where the cells are."""

from collections import Counter
from collections.abc import Generator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from vetcasa.api.paths import AnyPath, Inputs, as_paths
from vetcasa.capture.inputs import join_parts, list_parts
from vetcasa.capture.scales import choose_scales
from vetcasa.core.files import check_not_input, replacing
from vetcasa.core.limits import check_fps
from vetcasa.detection.boxes import own_class_names
from vetcasa.formats.detections import write_detections
from vetcasa.morphology.forms.model import shows_forms
from vetcasa.pipeline.networks import Networks, open_networks
from vetcasa.pipeline.observing import Observer
from vetcasa.pipeline.sources import Found, Progress, detect_in, list_sources
from vetcasa.profiles import load_species


def detect(
    inputs: Inputs,
    *,
    species: AnyPath,
    um_per_px: float | None = None,
    force_scale: bool = False,
    out: AnyPath,
    fps: float | None = None,
    forms: bool = False,
    form_model: AnyPath | None = None,
    tracker: str = "casa",
    model: AnyPath | None = None,
    backend: str = "auto",
    progress: Progress | None = None,
) -> Counter[str]:
    """Write the objects in stills, folders of stills, stacks and videos to the CSV file `out`.

    Returns the number of `frames`, and of objects of each class. A model's own classes count
    too, under keys such as `sperm/normal`. With `forms`, each row also has its cell's form, by the
    built-in model or `form_model`, and `unjudged_inputs` counts those whose scale or species
    shows no forms. Raises `InputError`.
    """
    if fps is not None:
        check_fps(fps)
    kind, forms = load_species(species), forms or form_model is not None
    sources = join_parts(list_sources(as_paths(inputs)))
    check_not_input(Path(out), [part for path in sources for part in list_parts(path)])
    scales = choose_scales(sources, um_per_px, force=force_scale)

    def find(networks: Networks) -> Generator[Found, None, None]:
        for scale, alike in groupby(zip(scales, sources, strict=True), itemgetter(0)):
            observer = Observer(
                networks,
                head_length_um=kind.head_length_um,
                um_per_px=scale,
                tracker=tracker,
                morphology=kind if forms else None,
                form_model=form_model,
            )
            yield from detect_in(observer, [path for _, path in alike], fps, progress)

    with (
        replacing(Path(out)) as scratch,
        open_networks(model, backend) as networks,
        closing(find(networks)) as found,
    ):
        own_classes = own_class_names(networks.bundle.manifest)
        totals = write_detections(scratch, found, own_classes, forms=forms)
    totals.update("unjudged_inputs" for scale in scales if forms and not shows_forms(kind, scale))
    return totals
