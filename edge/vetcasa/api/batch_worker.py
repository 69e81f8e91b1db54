"""A process that analyses one sample after another for a batch, with the model loaded once.

Threads would share one interpreter lock and one crash. `multiprocessing` would run the caller's
script again in each process.
"""

import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from typing import Any

from vetcasa.core.errors import InputError


class Worker:
    """The caller's end. Its process starts with the first sample, and again after a crash."""

    def __init__(self, model: str | None, backend: str) -> None:
        script = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as w; w.serve()"
        self._command = [sys.executable, "-c", script, json.dumps([model, backend]), *sys.path]
        self._process: subprocess.Popen[bytes] | None = None
        self._lock, self._closed = threading.Lock(), False

    def analyze(self, **arguments: Any) -> str | None:
        """Write one sample's results. Returns what went wrong, if anything did."""
        with self._lock:
            if self._closed:
                return "the batch was stopped"
            process = self._process = self._process or subprocess.Popen(
                self._command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
                start_new_session=True,  # Ctrl-C is for the caller, who then closes this
            )
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError, ValueError):  # it has died, or was closed
            process.stdin.write(json.dumps(arguments).encode() + b"\n")
            if answer := process.stdout.readline():
                return json.loads(answer)
        return f"the analysis crashed (exit code {self._end()}); check the file and the memory"

    def close(self) -> None:
        self._closed = True
        self._end()

    def _end(self) -> int | None:
        with self._lock:
            process, self._process = self._process, None
        if process is None:
            return None
        with process:
            process.kill()
        return process.returncode


def serve() -> None:
    """Analyse samples for a `Worker`: one line of JSON in for each, and one out."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what a library prints is no answer
    jobs: SimpleQueue[str] = SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            jobs.put(line)
        os._exit(0)  # the caller was killed, and its next run must not meet this one's files

    threading.Thread(target=listen, daemon=True).start()
    from vetcasa.api.analysis import analyze
    from vetcasa.pipeline.networks import open_networks

    networks = None
    with ExitStack() as stack:
        while True:
            job, problem = json.loads(jobs.get()), None
            try:
                networks = networks or stack.enter_context(open_networks(*json.loads(sys.argv[1])))
                analyze(**job, model=networks)
            except (InputError, OSError) as error:
                problem = str(error)
            print(json.dumps(problem), file=answers)
