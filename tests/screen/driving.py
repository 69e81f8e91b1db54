"""The real `vetcasa serve` on the simulated camera, and a technician at its screen."""

import io
import re
import subprocess
import sys
from contextlib import contextmanager

import httpx
from playwright.sync_api import expect, sync_playwright
from pypdf import PdfReader

from tests.waiting import PATIENCE_S, until

expect.set_options(timeout=1000 * PATIENCE_S)

SIMULATOR = 'kind = "simulator"\nsize = [480, 360]\nfps = 50\ncells = 130\nseed = 1\nslides = 2'
QUICK = {
    "name": "quick",
    "species": "bull",
    "chamber": "plain-20",
    "dilution": "1+29",
    "field_s": 0.6,
    "enough_cells": 150,
    "min_cells": 50,
    "limits": {"total_motility_pct": {"minimum": 30}},
    "dose": {"cells_millions": 20, "volume_ml": 0.25, "counts": "motile"},
}
AWKWARD = '=1+1 <img src=x onerror="alert(1)"> O\'Hara ../../%2F#? Γάμμα Бык'


def text_of(pdf):
    (page,) = PdfReader(io.BytesIO(pdf)).pages
    return " ".join(page.extract_text().split())


class Service:
    """The process, and its requests without a browser."""

    def __init__(self, folder, camera=SIMULATOR, more=""):
        self.folder, self.port = folder, 0
        text = f'lab_name = "Test Stud"\n{more}\n[camera]\n{camera}\n'
        (folder / "bench.toml").write_text(text, encoding="utf-8")

    def __enter__(self):
        log = self.folder / "serve.log"
        options = ["--config", "bench.toml", "--data-dir", "data", "--port", str(self.port)]
        with log.open("w") as file:
            command = [sys.executable, "-m", "vetcasa", "serve", *options]
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=file, stderr=file)

        def ready():
            assert self.process.poll() is None, log.read_text()
            return re.search(r"ready at (http://[\d.]+:(\d+))", log.read_text())

        try:
            self.url, self.port = until(ready).groups()
        except BaseException:
            self.process.kill()
            raise
        self.http = httpx.Client(base_url=f"{self.url}/api", timeout=PATIENCE_S, trust_env=False)
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.kill()
        self.process.wait()

    def get(self, path, **query):
        return self._answer(self.http.get(path, params=query))

    def post(self, path, **body):
        return self._answer(self.http.post(path, json=body))

    def _answer(self, response):
        assert response.is_success, response.text
        return response.json() if "json" in response.headers["content-type"] else response.content

    def open_sample(self):
        return self.get("state")["sample"]

    def add_protocol(self, protocol=QUICK):
        known = {each["name"]: each for each in self.get("lab")["protocols"]}
        seen = known.get(protocol["name"])
        self.post("setup/protocol", profile=protocol, operator="op-1", seen=seen)

    def start(self, animal, fields=0, **details):
        sample = self.post("samples", details={"animal": animal, "protocol": "quick", **details})
        for _ in range(fields):
            until(lambda: self.get("state")["status"]["camera"])
            self.post(f"samples/{sample}/capture")
            self.get(f"samples/{sample}/doubts")
        return sample

    def finished(self, animal, fields=1, entries=None, **details):
        sample = self.start(animal, fields, **details)
        self.post(f"samples/{sample}/entries", entries=entries or {})
        self.post(f"samples/{sample}/finish")
        return sample


@contextmanager
def chromium(path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


class Technician:
    def __init__(self, browser, service, size=(800, 480), watchful=True):
        """Being `watchful` notes faults and foreign requests, at some cost in speed."""
        self.service, self.faults = service, []
        viewport = {"width": size[0], "height": size[1]}
        self.page = page = browser.new_page(viewport=viewport, has_touch=True)
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("dialog", lambda dialog: self.faults.append(f"a script ran: {dialog.message}"))
        page.on("filechooser", lambda _: None)  # asked for only at the key, it comes too late
        if watchful:
            page.on("console", self._heard)
            page.on("request", self._asked)

    def _heard(self, message):
        if message.type == "error" and not re.search("status of (4..|503)|net::", message.text):
            self.faults.append(message.text)

    def _asked(self, request):
        if not request.url.startswith((self.service.url, "blob:", "chrome")):
            self.faults.append(f"not local: {request.url}")

    def visit(self, path="", view=None):
        self.page.goto("about:blank")
        self.page.goto(f"{self.service.url}/#{path}")
        self.sees(view)

    def sees(self, view=None):
        self.page.wait_for_selector(f"body[data-view{f'={view}' if view else ''}]")

    def reads(self, selector, text):
        expect(self.page.locator(selector).filter(has_text=text).first).to_be_visible()

    def rests(self):
        self.page.wait_for_selector("body[data-view]:not([data-keys]):not([data-busy])")

    def press(self, *keys):
        """One at a time, each when the last has had its effect."""
        for key in keys:
            self.page.keyboard.press(key)
            self.rests()

    def taps(self, *labels):
        """Buttons, by their labels: the dialog's if one is open."""
        for label in labels:
            within = "dialog" if self.page.locator("dialog").count() else "body"
            self.page.locator(within).get_by_role("button", name=label, exact=True).tap()
            self.rests()

    def types(self, *texts):
        """Each text, and Enter after it."""
        for text in texts:
            self.page.keyboard.press("Control+a")
            self.page.keyboard.press("Delete")
            self.page.keyboard.type(text)
            self.page.keyboard.press("Enter", delay=60)  # no finger is as quick as a scanner
            self.rests()

    def tabs_to(self, name):
        for _ in range(150):
            if self.page.evaluate("document.activeElement.name") == name:
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {name}")

    def fills(self, **texts):
        for name, text in texts.items():
            self.tabs_to(name)
            if self.page.evaluate("document.activeElement.tagName") == "INPUT":
                self.page.keyboard.press("Control+a")
            self.page.keyboard.type(text)

    def scans(self, text):
        """A scanner's keys are sent without waiting for the page, which a loaded machine slows."""
        self.page.evaluate(
            """(keys) => keys.forEach((key) => document.activeElement.dispatchEvent(
                new KeyboardEvent("keydown", { key, bubbles: true, cancelable: true })))""",
            [*text, "Enter"],
        )
        self.rests()

    def captures(self, fields):
        for _ in range(fields):
            self.press("Space")
            self.page.wait_for_selector(".stage:not([data-doing=filming])")

    def saves(self, *keys):
        """The name and content of the file that the last key saves."""
        self.press(*keys[:-1])
        with self.page.expect_download() as download:
            self.press(keys[-1])
        return download.value.suggested_filename, download.value.path().read_bytes()

    def picks(self, key, name, content):
        with self.page.expect_file_chooser() as chooser:
            self.page.keyboard.press(key)
        chooser.value.set_files({"name": name, "mimeType": "", "buffer": content})
        self.rests()
