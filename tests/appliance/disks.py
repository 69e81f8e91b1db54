"""Two ways to leave the service no room for its data."""

import contextlib
import os
import resource
import subprocess
import sys
from pathlib import Path

from vetcasa.store.database import FILE_NAME
from vetcasa.store.footage import RESERVE_BYTES


class SizeLimit:
    """Works anywhere: the running process may write to no file."""

    wrapper = ()

    def __init__(self, service):
        self._service, self.data = service, service.data

    def fill(self):
        self._limit(0)

    def free(self):
        self._limit(resource.getrlimit(resource.RLIMIT_FSIZE)[0])

    def _limit(self, size):
        hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
        resource.prlimit(self._service.process.pid, resource.RLIMIT_FSIZE, (size, hard))


class SmallDisk:
    """A file system that really fills up, in a mount namespace that only the test sees."""

    def __init__(self, service):
        service.data.mkdir()
        self._database = service.data / FILE_NAME
        script = f'mount -t tmpfs -o size={RESERVE_BYTES + 30_000_000} disk "$0" && echo && cat'
        self._holder = subprocess.Popen(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", script, service.data],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.is_mounted = bool(self._holder.stdout.readline())
        self.wrapper = ("nsenter", f"-t{self._holder.pid}", "-U", "-m", "--preserve-credentials")
        self.data = Path(f"/proc/{self._holder.pid}/root{service.data}")

    def close(self):
        self._holder.communicate()

    def fill(self):
        """The database's log is emptied first, or it would have room in itself for many samples."""
        script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute(sys.argv[2])"
        emptying = [self._database, "PRAGMA wal_checkpoint(TRUNCATE)"]
        subprocess.run([*self.wrapper, sys.executable, "-c", script, *emptying], check=True)
        with (self.data / "filler").open("wb") as filler:
            for step in (1 << 24, 1 << 18, 1 << 12):
                with contextlib.suppress(OSError):
                    while True:
                        os.posix_fallocate(filler.fileno(), filler.seek(0, os.SEEK_END), step)

    def free(self):
        (self.data / "filler").unlink()
