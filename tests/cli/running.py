"""The command line, in this process or as the installed program."""

import json
import sys
from pathlib import Path

from vetcasa.cli import main

PROGRAM = str(Path(sys.executable).with_name("vetcasa"))
BULL = ["--species", "bull", "--um-per-px", "1"]


def run(*arguments):
    return main([str(argument) for argument in arguments])


def analyze(out, *arguments):
    """The result of a run that must succeed."""
    assert run("analyze", *arguments, "--out", out) == 0
    return json.loads((out / "result.json").read_text(encoding="utf-8"))


def refusal(capfd, *arguments):
    """The one line of a run that must be refused."""
    capfd.readouterr()
    assert run(*arguments) == 2
    output = capfd.readouterr()
    assert output.out == ""
    (line,) = output.err.splitlines()
    return line
