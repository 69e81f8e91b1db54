"""The bench screen in headless Chromium: a whole sample, the live view, and each main request.

python benchmarks/screen.py
"""

import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from processes import describe_machine, print_head, print_row, timed_s
from serving import rendered

from tests.screen.driving import QUICK, Service, Technician, chromium  # serving finds them

FIELDS = 5
DISPLAYS = [(800, 480), (1920, 1080)]
ROUNDS = 3
SETTINGS = 'scales = [{ objective = "10x", um_per_px = 1 }]'


def whole_sample(tech: Technician) -> float:
    """From the first capture to the saved PDF, with no pause to move the stage."""
    tech.service.start("B1", ejaculate=str(tech.page.viewport_size["width"]), volume_ml=5)
    tech.visit("/sample", "capture")

    def work() -> None:
        tech.captures(FIELDS)
        tech.press("f")
        if tech.page.locator("dialog").count():
            tech.press("y")
        tech.sees("stored")
        tech.saves("p", "s")

    return timed_s(work)


def live_view(tech: Technician, sample: int) -> tuple[float, float, float]:
    """Pictures a second at rest and during analysis, and the percentage that analysis loses.

    Kept clips are analysed as fast as the cores allow, which is the worst case: the browser
    shares them. Runs with and without the page take turns.
    """

    def analyse() -> None:
        tech.service.post(f"samples/{sample}/reanalyse", reason="timing")

    def watch(call: Callable[[], object]) -> tuple[float, float]:
        before = tech.page.evaluate("document.querySelector('canvas').frames")
        spent_s = timed_s(call)
        frames = tech.page.evaluate("document.querySelector('canvas').frames") - before
        return spent_s, frames / spent_s

    opened, runs = tech.service.start("B2"), []
    for _ in range(ROUNDS):
        tech.page.goto("about:blank")
        alone_s = timed_s(analyse)
        tech.visit("/sample", "capture")
        tech.page.wait_for_selector(".indicator")
        resting_fps = watch(lambda: time.sleep(1))[1]
        watched_s, working_fps = watch(analyse)
        runs.append((resting_fps, working_fps, 100 * (watched_s / alone_s - 1)))
    tech.service.post(f"samples/{opened}/cancel")
    resting_fps, working_fps, lost_pct = map(median, zip(*runs, strict=True))
    return resting_fps, working_fps, lost_pct


def time_requests(service: Service) -> None:
    opened = service.start("B3", fields=1)
    day = service.get("state")["status"]["now"][:10]
    paths = {
        "The open sample": "state",
        "Protocols and choices": "lab",
        "A live picture": "live?seconds=0",
        "A field's tracks": "samples/1/fields/1",
        "A field's film": "samples/1/fields/1/film",
        "A stored result": "samples/1",
        "A search": "samples?text=b",
        "The PDF": "samples/1/pdf",
        "A day's table": f"days/{day}",
    }
    calls = {name: lambda path=path: service.http.get(path) for name, path in paths.items()}
    tally = {"entries": {"tally": {"normal": 1}}}
    calls["A tally key"] = lambda: service.http.post(f"samples/{opened}/entries", json=tally)
    print_head("Request", "Median, ms")
    for name, call in calls.items():
        call().raise_for_status()
        print_row(name, round(1000 * median(timed_s(call) for _ in range(5))))


def main() -> None:
    print(describe_machine())
    clips = [str(rendered((640, 480), 60, 150, seed=901 + n)) for n in range(FIELDS)]
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(Path(folder), f'kind = "replay"\nfiles = {clips}', SETTINGS) as service,
        chromium(shutil.which("chromium")) as browser,
    ):
        service.add_protocol(QUICK | {"field_s": 1})
        print_head("Display", "Five fields to PDF, s", "fps", "fps in analysis", "Slower, %")
        for size in DISPLAYS:
            tech = Technician(browser, service, size, watchful=False)
            print_row(f"{size[0]} x {size[1]}", whole_sample(tech), *live_view(tech, 1))
            tech.page.close()
        time_requests(service)


if __name__ == "__main__":
    main()
