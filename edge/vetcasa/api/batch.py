"""A folder of samples to one table, on every core."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import LifoQueue

from vetcasa.api.batch_sample import Job, Settings
from vetcasa.api.batch_worker import Worker
from vetcasa.api.paths import AnyPath
from vetcasa.capture import list_samples
from vetcasa.core.errors import InputError
from vetcasa.core.version import VERSION
from vetcasa.inference import load_bundle
from vetcasa.inference.selection import choose_backend
from vetcasa.pipeline.workers import usable_cores
from vetcasa.reporting.batch_table import TABLE, BatchRow, withdraw_table, write_table
from vetcasa.reporting.folder import is_output
from vetcasa.reporting.locking import holds_out
from vetcasa.tracking import create_tracker


@dataclass(frozen=True)
class BatchResult:
    samples: list[BatchRow]
    """In the order of the table."""
    table: Path
    passed_over: list[Path]
    """The files that are neither a recording nor a sample's settings."""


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
    tracker: str = "casa",
    model: AnyPath | None = None,
    backend: str = "auto",
    decimal_comma: bool = False,
    progress: Callable[[str, int, int], None] | None = None,
) -> BatchResult:
    """Analyse each recording or sub-folder of `folder` as one sample, into a folder under `out`.

    Bad settings raise `InputError`; a bad sample gets a row that says why. A result that the same
    recordings and settings made before is kept. `progress` gets each sample's name when it is
    done, the number done, and their total.
    """
    folder, out = Path(folder), Path(out)
    if (results := out.resolve()) == folder.resolve():
        raise InputError(out, "is the folder of samples itself", "choose another --out")
    withdraw_table(out)
    settings = Settings(
        species=os.fspath(species),
        um_per_px=um_per_px,
        force_scale=force_scale,
        fps=fps,
        chamber=None if chamber is None else os.fspath(chamber),
        dilution=dilution,
        state=state,
        confirm_dilution=confirm_dilution,
    )
    settings.checked()
    create_tracker(tracker, fps=50, um_per_px=1)  # a wrong name is refused only once
    model, backend = None if model is None else os.fspath(model), choose_backend(backend)
    method = [VERSION, load_bundle(model).fingerprint, backend, tracker.strip().lower()]

    def ignored(path: Path) -> bool:
        return is_output(path) or (path.is_dir() and path.resolve() == results)

    samples, others = list_samples(folder, ignored)
    own = {path.stem.casefold(): path for path in others if path.suffix.lower() == ".toml"}
    jobs = []
    for each in samples:
        named = own.get(each.path.name.casefold()) or own.get(each.stem.casefold())
        jobs.append(Job(each, named, out / each.name))

    cores = usable_cores()
    count = min(len(jobs), cores if backend == "cpu" else 1)  # one process keeps a GPU busy
    # A second thread each lets the last samples use the cores that have fallen idle.
    threads = max(2, -(-cores // count))
    idle: LifoQueue[Worker] = LifoQueue()

    def run(job: Job) -> BatchRow:
        worker = idle.get()
        try:
            analyze = partial(worker.analyze, tracker=tracker, cores=threads)
            return job.run(settings, method, ignored, analyze)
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
    write_table(out, rows, decimal_comma=decimal_comma)
    used = {job.own_settings for job in jobs}
    return BatchResult(rows, out / TABLE, [path for path in others if path not in used])
