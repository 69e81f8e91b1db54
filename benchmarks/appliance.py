"""The service, timed through its serial port: start, fields, memory, and a large store.

python benchmarks/appliance.py [--fields 2000]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from statistics import median

from processes import describe_machine, print_head, print_row, run_vetcasa, timed_s
from serving import Served, rendered, served

from vetcasa.profiles import load_protocol
from vetcasa.release.record import Record
from vetcasa.store import Store

CAMERAS = [((640, 480), 60, 150, 1), ((640, 480), 150, 150, 1), ((640, 480), 150, 150, 10)]
CAMERAS += [((1280, 960), 60, 500, 1)]
"""Size, frame rate, cells, and a field's seconds."""


def start(service: Served) -> int:
    details = {"animal": "B1", "species": "bull", "dilution": "1+39", "volume_ml": 5}
    return int(service.host.ask("START", **details)["sample"])


def time_fields() -> None:
    """The wait runs from the command to its answer, less the field's length."""
    print_head("Field", "Ready, s", "Result after filming, s", "Worst", "Frames lost", "Finish, s")
    for size_px, fps, cells, seconds in CAMERAS:
        with tempfile.TemporaryDirectory() as folder:
            with Store(Path(folder)) as store:
                protocol = load_protocol("bull").model_copy(update={"field_s": float(seconds)})
                store.journal.add("protocol", "bull", {"settings": protocol.model_dump()})
            with served([rendered(size_px, fps, cells, seconds)], Path(folder)) as service:
                time.sleep(1 + seconds / 2)  # the replay loads its clip
                host, sample = service.host, start(service)
                waits_s = [
                    timed_s(lambda: host.ask("CAPTURE", sample=sample)) - seconds  # noqa: B023
                    for _ in range(7 if seconds == 1 else 2)
                ]
                finish_s = timed_s(lambda: host.ask("FINISH", sample=sample))  # noqa: B023
            with Store(Path(folder)) as store:
                numbers = range(1, len(waits_s) + 1)
                fields = [store.analyses.get(sample, number, 1)[0] for number in numbers]
        lost = sum(fps * seconds - field.motility.frames for field in fields)
        name = f"{size_px[0]} x {size_px[1]}, {fps} fps, {cells} cells, {seconds} s"
        print_row(name, service.ready_s, median(waits_s), max(waits_s), lost, finish_s)


def watch_memory(fields: int) -> None:
    print_head("Fields", "Memory, MB")
    with served([rendered((320, 240), 60, 40, 0.35, seed) for seed in (901, 902)]) as service:
        for done in range(5, fields + 1, 5):
            sample = start(service)
            for _ in range(5):
                service.host.ask("CAPTURE", sample=sample)
            service.host.ask("FINISH", sample=sample)
            if done % (fields // 4) == 0 or done == fields // 20:
                print_row(f"{done:,}", round(service.memory_mb()))


TIMES = "collected_at", "started_at", "finished_at"


def fill(store: Store, model: Record, count: int) -> None:
    """Eighty samples a day, from 500 animals."""
    with store.database.transaction():
        while (number := store.new_sample()) <= count:
            moment = model.started_at + timedelta(days=number // 80)
            names = {"animal": f"B{number % 500}", "ejaculate": f"E{number}"}
            changes = {"sample": number} | dict.fromkeys(TIMES, moment)
            details = model.details.model_copy(update=names)
            store.add(model.model_copy(update=changes | {"details": details}))


def time_store() -> None:
    calls: dict[str, Callable[[Store], object]] = {
        "List the newest 50": lambda store: store.search(),
        "One result": lambda store: store.get(store.search(limit=1)[0].sample // 2),
        "One animal's last 50": lambda store: store.search(animal="b7"),
        "A search that finds nothing": lambda store: store.search("absent"),
        "A year's newest 50": lambda store: store.search(
            first_day=model.day, last_day=model.day + timedelta(365)
        ),
        "One day's records": lambda store: store.day(model.finished_at.date() + timedelta(9)),
    }
    rows: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as name:
        folder, clip = Path(name), rendered((320, 240), 60, 40, 0.35)
        with served([clip], folder) as service:
            sample = start(service)
            for _ in range(5):
                service.host.ask("CAPTURE", sample=sample)
            service.host.ask("FINISH", sample=sample)
        for count in (10_000, 100_000):
            with Store(folder) as store:
                fill(store, model := store.get(sample), count)
                store.database.rows("DELETE FROM outbox")
                for title, call in calls.items():
                    spent_s = median(timed_s(lambda: call(store)) for _ in range(5))  # noqa: B023
                    rows.setdefault(title, []).append(1000 * spent_s)
            with served([clip], folder) as service:
                rows.setdefault("Service ready", []).append(1000 * service.ready_s)
                for verb, content in (("STATUS", {}), ("GET", {"sample": count // 2})):
                    ask = service.host.ask
                    spent_s = median(timed_s(lambda: ask(verb, **content)) for _ in range(9))  # noqa: B023
                    rows.setdefault(f"Serial `{verb}`", []).append(1000 * spent_s)
            cost = run_vetcasa("samples", "list", "--data-dir", folder)
            rows.setdefault("`samples list`, whole process", []).append(1000 * cost.wall_s)
    print_head("Request, ms", "10,000 samples", "100,000 samples")
    for title, times_ms in rows.items():
        print_row(title, *(f"{ms:,.1f}" for ms in times_ms))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fields", type=int, default=100, help="over which memory is watched")
    fields = parser.parse_args().fields
    print(describe_machine())
    time_fields()
    watch_memory(fields)
    time_store()


if __name__ == "__main__":
    main()
