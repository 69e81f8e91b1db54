"""From recordings of a sample to its result."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

from vetcasa.api.paths import AnyPath, Inputs, as_paths
from vetcasa.api.result import Result
from vetcasa.api.sample import finish_sample, measure_whole, new_sample, with_stated
from vetcasa.capture import deinterlaced, open_clip
from vetcasa.capture.inputs import join_parts
from vetcasa.capture.scales import choose_scales
from vetcasa.core.errors import InputError
from vetcasa.pipeline.album import Album
from vetcasa.pipeline.networks import Networks, method_of, open_networks
from vetcasa.pipeline.observing import Observer
from vetcasa.pipeline.sources import Progress, observe_clip, replay
from vetcasa.pipeline.workers import aside, usable_cores
from vetcasa.reporting import begin_results
from vetcasa.reporting.letterhead import Letterhead, read_logo
from vetcasa.reporting.locking import holds_out
from vetcasa.reporting.papers import load_typesetter


@holds_out
def analyze(
    inputs: Inputs,
    *,
    species: AnyPath,
    um_per_px: float | None = None,
    force_scale: bool = False,
    out: AnyPath | None = None,
    fps: float | None = None,
    chamber: AnyPath | None = None,
    dilution: str | None = None,
    state: str | None = None,
    confirm_dilution: bool = False,
    overlay: bool = False,
    breed: str = "",
    collection_time: str = "",
    viability: float | None = None,
    lab_name: str = "",
    logo: AnyPath | None = None,
    morphology: bool = True,
    form_model: AnyPath | None = None,
    tracker: str = "casa",
    model: AnyPath | Networks | None = None,
    backend: str = "auto",
    cores: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Count one sample and measure its motility. Raises `InputError` for bad input.

    Each input is one field: a video, a TIFF stack or a folder of frames. With `out`, the result's
    files are written to that folder. `model` may be networks that are already open, and `cores`
    caps the threads. The other arguments are those of `vetcasa analyze`. Without `um_per_px`, each
    field has the scale that its file states.
    """
    if overlay and out is None:
        raise InputError("overlay", "has no folder to be written to", "give `out`")
    if out is not None:
        begin_results(Path(out))
    sample = new_sample(species, chamber, dilution, state, confirm_dilution)
    sample = with_stated(sample, breed, collection_time, viability)
    letterhead = Letterhead(lab_name, None if logo is None else read_logo(logo))
    paths = join_parts(as_paths(inputs))
    clips = [open_clip(path, fps=fps) for path in paths]
    scales = choose_scales(paths, um_per_px, force=force_scale)
    albums = [None if out is None else Album() for _ in clips]
    with aside(cores or usable_cores()) as later, ExitStack() as stack:
        # These go first, since opening the networks leaves the interpreter and a core free.
        splits = [later(partial(deinterlaced, clip)) for clip in clips]
        if out is not None:
            later(load_typesetter)
        networks = (
            model
            if isinstance(model, Networks)
            else stack.enter_context(open_networks(model, backend))
        )
        observers = {
            scale: Observer(
                networks,
                head_length_um=sample.species.head_length_um,
                um_per_px=scale,
                tracker=tracker,
                cores=cores,
                morphology=sample.species if morphology else None,
                form_model=form_model,
            )
            for scale in dict.fromkeys(scales)
        }
        observations = [
            observe_clip(observers[scale], clip, progress, album=album, split=split())
            for clip, split, scale, album in zip(clips, splits, scales, albums, strict=True)
        ]
        method = method_of(networks, tracker)
    overlay_frames = [replay(clip, progress) for clip in clips] if overlay else None
    fields = (measure_whole(seen, sample.species) for seen in observations)
    sights = [album.sights for album in albums if album]
    return finish_sample(
        sample, fields, method, out, overlay_frames, letterhead=letterhead, sights=sights
    )
