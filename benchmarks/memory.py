"""Peak memory against the number of live views, and of exported samples.

python benchmarks/memory.py [views] [export]
"""

import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import urlopen

from appliance import start
from processes import describe_machine, print_head, print_row, run_vetcasa
from serving import rendered, served

from vetcasa.store import Store

WATCH_S = 6
REQUESTS = "live?seconds=2&width=960&raw=true", "live/indicators?species=bull"
"""What one open page asks for, again and again."""


def watch_views() -> None:
    print_head("Live views at 1920 x 1200", "Peak memory, MB")
    with served([rendered((1920, 1200), 30, 100, 0.5)]) as service:

        def ask(request: str) -> None:
            while time.monotonic() < until_s:
                with urlopen(f"{service.url}/api/{request}") as answer:
                    while answer.read(2**20):
                        pass

        while not service.host.ask("STATUS")["camera"]:
            time.sleep(0.2)
        for views in (1, 20):
            until_s = time.monotonic() + WATCH_S
            with ThreadPoolExecutor(views * len(REQUESTS)) as pages:
                list(pages.map(ask, REQUESTS * views))
            status = Path(f"/proc/{service.pid}/status").read_text()
            print_row(views, round(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1.024e-3))


def copy_sample(store: Store, first: int, last: int) -> None:
    """Store sample 1 again under these numbers. SQL is quicker than `Store.add` by far."""
    numbers = "WITH RECURSIVE n(n) AS (SELECT ? UNION ALL SELECT n + 1 FROM n WHERE n < ?)"
    texts = "json_set(summary, '$.sample', n), json_set(record, '$.sample', n)"
    with store.database.transaction():
        for statement in (
            "INSERT INTO samples (sample) SELECT n FROM n",
            f"INSERT INTO revisions SELECT n, n, 1, day, {texts} FROM n, revisions WHERE id = 1",
            "INSERT INTO changes SELECT n, n, 1, standing FROM n, changes WHERE id = 1",
            "UPDATE samples SET latest = sample WHERE sample IN n",
        ):
            store.database.rows(f"{numbers} {statement}", first, last)


def watch_export() -> None:
    print_head("Samples exported as CSV", "Peak memory, MB", "CPU, s")
    with tempfile.TemporaryDirectory() as name:
        with served([rendered((320, 240), 60, 40, 0.35)], folder := Path(name, "data")) as service:
            service.host.ask("CAPTURE", sample=(sample := start(service)))
            service.host.ask("FINISH", sample=sample)
        for first, last in ((2, 10_000), (10_001, 100_000)):
            with Store(folder) as store:
                copy_sample(store, first, last)
            cost = run_vetcasa("samples", "export", "--out", f"{name}/a.csv", "--data-dir", folder)
            print_row(f"{last:,}", round(cost.peak_mb), round(cost.cpu_s))


if __name__ == "__main__":
    parts: dict[str, Callable[[], None]] = {"views": watch_views, "export": watch_export}
    print(describe_machine())
    for part in sys.argv[1:] or parts:
        parts[part]()
