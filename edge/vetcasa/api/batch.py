"""A folder of samples to one table, on every core."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import LifoQueue

from vetcasa.api.batch_plan import plan_batch
from vetcasa.api.batch_result import BatchResult, begin_batch, finish_batch
from vetcasa.api.batch_sample import Job
from vetcasa.api.batch_settings import Settings
from vetcasa.api.batch_worker import Worker
from vetcasa.api.paths import AnyPath
from vetcasa.core.errors import InputError
from vetcasa.core.version import VERSION
from vetcasa.inference import load_bundle
from vetcasa.inference.selection import choose_backend, choose_variant
from vetcasa.pipeline.workers import usable_cores
from vetcasa.reporting.batch_table import BatchRow
from vetcasa.reporting.folder import is_output
from vetcasa.reporting.letterhead import read_logo
from vetcasa.reporting.locking import holds_out
from vetcasa.studies.experiments.factors import levels_of, time_axis
from vetcasa.tracking import create_tracker


@holds_out
def batch(
    folder: AnyPath,
    *,
    species: AnyPath,
    um_per_px: float | None = None,
    force_scale: bool = False,
    out: AnyPath,
    fps: float | None = None,
    chamber: AnyPath | None = None,
    dilution: str | None = None,
    state: str | None = None,
    confirm_dilution: bool = False,
    lab_name: str = "",
    logo: AnyPath | None = None,
    tracker: str = "casa",
    model: AnyPath | None = None,
    backend: str = "auto",
    decimal_comma: bool = False,
    levels: Sequence[str] = (),
    design: AnyPath | None = None,
    time: str | None = None,
    subpopulations: int | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> BatchResult:
    """Analyse each recording or sub-folder of `folder` as one sample, into a folder under `out`.

    Bad settings raise `InputError`; a bad sample gets a row that says why. A result that the same
    recordings and settings made before is kept. `progress` gets each sample's name when it is
    done, the number done, and their total.

    Factors come from the samples' own files, a `design` table, or nested folders whose depths
    `levels` names. With any, all cells, their subpopulations and plots are written too.
    """
    folder, out = Path(folder), Path(out)
    if (results := out.resolve()) == folder.resolve():
        raise InputError(out, "is the folder of samples itself", "choose another --out")
    begin_batch(out, subpopulations)
    if isinstance(levels, str):
        levels = [name.strip() for name in levels.split(",")]
    settings = Settings(
        species=os.fspath(species),
        um_per_px=um_per_px,
        force_scale=force_scale,
        fps=fps,
        chamber=None if chamber is None else os.fspath(chamber),
        dilution=dilution,
        state=state,
        dilution_confirmed=confirm_dilution,
    )
    settings.checked()
    create_tracker(tracker, fps=50, um_per_px=1)  # a wrong name is refused only once
    model, backend = None if model is None else os.fspath(model), choose_backend(backend)
    bundle = load_bundle(model)
    method = [VERSION, bundle.fingerprint, backend, tracker.strip().lower()]
    method += [choose_variant(part, backend) for part in bundle.networks.values()]
    logo = None if logo is None else os.fspath(logo)
    method += [lab_name, "" if logo is None else read_logo(logo).hex()]  # they head each report

    def ignored(path: Path) -> bool:
        return is_output(path) or (path.is_dir() and path.resolve() == results)

    plan = plan_batch(folder, ignored, levels, None if design is None else Path(design))
    time_axis(levels_of(each.factors for each in plan.samples), time)  # refused before the work
    jobs = [Job(each, out / each.name) for each in plan.samples]

    cores = usable_cores()
    count = min(len(jobs), cores if backend == "cpu" else 1)  # one process keeps a GPU busy
    # A second thread each lets the last samples use the cores that have fallen idle.
    threads = max(2, -(-cores // count))
    idle: LifoQueue[Worker] = LifoQueue()

    def run(job: Job) -> BatchRow:
        worker = idle.get()
        try:
            analyze = partial(
                worker.analyze, tracker=tracker, cores=threads, lab_name=lab_name, logo=logo
            )
            return replace(job.run(settings, method, ignored, analyze), factors=job.sample.factors)
        finally:
            idle.put(worker)

    with ExitStack() as stack:
        pool = ThreadPoolExecutor(count, thread_name_prefix="vetcasa")
        stack.callback(pool.shutdown, cancel_futures=True)
        for _ in range(count):
            idle.put(stack.enter_context(closing(Worker(model, backend))))
        futures = [pool.submit(run, job) for job in jobs]
        for done, future in enumerate(as_completed(futures), 1):
            if progress:
                progress(future.result().sample, done, len(jobs))
    rows = [future.result() for future in futures]
    done_all = finish_batch(out, rows, subpopulations, time, decimal_comma)
    return replace(done_all, passed_over=plan.passed_over, notes=plan.notes + done_all.notes)
