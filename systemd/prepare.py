"""Run by install.sh as the service's user: check the configuration, build engines, try them."""

import subprocess
import sys
from pathlib import Path

from vetcasa.core.errors import InputError
from vetcasa.inference.selection import choose_backend
from vetcasa.service.configuration import read_configuration


def commands(path: Path) -> list[list[str]]:
    configuration = read_configuration(path)
    backend = configuration.backend
    model = ["--model", str(configuration.model)] if configuration.model else []
    engine = ["engine", *model]
    doctor = ["doctor", *model, "--backend", backend]
    return [engine, doctor] if choose_backend(backend) == "tensorrt" else [doctor]


if __name__ == "__main__":
    try:
        for command in commands(Path(sys.argv[1])):
            if status := subprocess.call([Path(sys.executable).with_name("vetcasa"), *command]):
                sys.exit(status)
    except InputError as error:
        sys.exit(str(error))
