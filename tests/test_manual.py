"""Runs every shell and Python block of the README and docs/, in order, among sample files.

A comment on the line above a block changes that: `<!-- slow -->` leaves it to `make test-full`, and
`<!-- not run: REASON -->` leaves it out. So does any command in `NOT_RUN`. A block that is left out
must still parse, and name only commands and options that exist.
"""

import ast
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pytest
import typer

from tests.capture.footage import write_folder, write_video
from vetcasa.cli.app import build_app
from vetcasa.formats.mot import write_tracks
from vetcasa.inference import load_bundle
from vetcasa.simulation import simulate_field
from vetcasa.simulation.targets import render_micrometer

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SHELL, DATA = {"sh", "bash", "shell"}, {"text", "toml", "csv", "json", "ini", "yaml", "mermaid"}
NOT_RUN = {
    r"make |pytest ": "it runs these tests",
    r"pip |python3? -m (venv|pip) ": "it changes the environment; test_install.py takes each route",
    r"sudo |apt |systemctl |journalctl ": "it changes or reads the system",
    r"python3? benchmarks/": "it is a benchmark",
    r"vetcasa engine|torchrun ": "it needs a GPU",
    r"vetcasa serve": "it never ends; tests/appliance drives it",
    r"vetcasa train (?!.*--(from|steps))": "it trains for an hour; tests/export runs a few steps",
    r"yolo ": "it needs Ultralytics",
}
SLOW = r"vetcasa (train|export) "
FENCE = re.compile(r"^(?:[ ]*<!-- (.*?) -->\n+)?([ ]*)```(\w*)\n((?s:.*?))^\2```$", re.M)


@dataclass
class Block:
    place: str
    language: str
    code: str
    mark: str

    @property
    def commands(self):
        lines = self.code.replace("\\\n", " ").splitlines() if self.language in SHELL else []
        return [re.sub(r"^\s*(\S*bin/)?", "", part) for line in lines for part in line.split("&&")]

    @property
    def is_slow(self):
        return self.mark == "slow" or any(re.match(SLOW, command) for command in self.commands)

    @property
    def excuse(self):
        if self.mark.startswith("not run:"):
            return self.mark.removeprefix("not run:").strip()
        known = (why for form, why in NOT_RUN.items() for c in self.commands if re.match(form, c))
        return next(known, None)


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    for found in FENCE.finditer(text):
        place = f"{page.name}:{text.count(chr(10), 0, found.start(3)) + 1}"
        if found[3] not in DATA:
            yield Block(place, found[3], textwrap.dedent(found[4]), found[1] or "")


def runs():
    for page in PAGES:
        blocks = [block for block in blocks_of(page) if not block.excuse]
        if quick := [block for block in blocks if not block.is_slow]:
            yield pytest.param(quick, id=page.name)
        if quick != blocks:
            yield pytest.param(blocks, id=f"{page.name}, whole", marks=pytest.mark.slow)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """The files that the manual's examples name."""
    folder = tmp_path_factory.mktemp("samples")
    field = simulate_field("bull", cells=20, um_per_px=0.8, size_px=(256, 192), fps=50, seed=1)
    pictures = [frame.pixels for frame in field.frames()]
    for name in ("field1.avi", "field2.avi", "field.avi", "field.mp4", "clip.mp4"):
        write_video(folder / name, pictures, 50, "mpeg4")
    cv2.imwrite(str(folder / "micrometer.png"), render_micrometer(0.8))
    write_folder(folder / "stills", pictures[:2])
    for name in ("bull-7", "bull-8"):
        (folder / "today" / name).mkdir(parents=True)
        shutil.copy(folder / "field1.avi", folder / "today" / name)
    for name in ("tracks.txt", "det.txt", "labels.txt"):
        write_tracks(folder / name, field.tracks())
    points = field.tracks().points
    rows = "".join("clip.mp4,{},{},{},{},{}\n".format(*p) for p in points[["frame", *"xywh"]])
    for name in ("found.csv", "labels.csv"):
        (folder / name).write_text("source,frame,x,y,w,h\n" + rows)
    for recording in "ab":
        for index in (0, 20, 40):
            path = folder / "pictures" / f"{recording}_{index}.txt"
            write_folder(path.parent / path.stem, [pictures[index]], path.stem + ".png")
            boxes = np.array(points[points["frame"] == index][[*"xywh"]].tolist()) / (
                [256, 192] * 2
            )
            np.savetxt(path, np.c_[np.zeros(len(boxes)), boxes], "%g")
    shutil.copytree(load_bundle().path, folder / "trained")
    shutil.copytree(ROOT / "configs", folder / "configs")
    return folder


@pytest.mark.parametrize("blocks", [*runs()])
def test_the_examples_run(blocks, samples, tmp_path):
    folder = shutil.copytree(samples, tmp_path / "lab")
    programs = Path(sys.executable).parent
    (folder / ".venv").symlink_to(programs.parent)
    settings = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "HOME": str(tmp_path)}
    for block in blocks:
        runner = ["bash", "-euo", "pipefail"] if block.language in SHELL else [sys.executable]
        with (tmp_path / "said").open("w") as said:
            process = subprocess.Popen(
                [*runner, "-c", block.code],
                cwd=folder,
                env=os.environ | settings,
                stdin=subprocess.DEVNULL,
                stdout=said,
                stderr=said,
                start_new_session=True,
            )
        try:
            code = process.wait(3600 if block.is_slow else 180)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        assert code == 0, f"{block.place}\n{(tmp_path / 'said').read_text()[-2000:]}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_example_parses_and_names_what_exists(page):
    program = typer.main.get_command(build_app(""))
    for block in blocks_of(page):
        assert block.language in {*SHELL, "python"}, f"{block.place}: name the block's language"
        if block.language == "python":
            ast.parse(block.code, block.place)
            continue
        subprocess.run(["bash", "-n", "-c", block.code], check=True)
        for line in block.commands:
            for script in re.findall(r"(?<![\w/])benchmarks/\w+\.py", line):
                assert (ROOT / script).is_file(), block.place
            if line.startswith("make "):
                assert f"\n{line.split()[1]}:" in (ROOT / "Makefile").read_text(), block.place
            if line.startswith("vetcasa "):
                assert not unknown_words(program, shlex.split(line, comments=True)[1:]), block.place


def unknown_words(command, words):
    options, unknown = {"--help"}, []
    for word in words:
        options |= {name for param in command.params for name in param.opts + param.secondary_opts}
        if word in getattr(command, "commands", ()):
            command = command.commands[word]
        elif word in ("|", ">", ";", "&"):
            break
        elif word.split("=")[0] not in options and (word.startswith("--") or word is words[0]):
            unknown.append(word)
    return unknown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, heading in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert heading in anchors, f"{target}#{heading}"
