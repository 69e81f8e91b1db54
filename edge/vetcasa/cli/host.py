"""`vetcasa host`: the other end of an analyzer's serial line."""

import functools
import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from vetcasa.core.errors import InputError

_UPDATE = "standing_update"


def host(
    port: Annotated[str, Argument(metavar="PORT", help="Such as /dev/ttyUSB0.")],
    command: Annotated[
        str,
        Argument(
            metavar="COMMAND",
            help="status, start, capture, finish, get or another in docs/serial.md; or listen.",
        ),
    ],
    words: Annotated[
        list[str] | None,
        Argument(metavar="[NAME=VALUE]...", help="Such as animal=B-17 species=bull, or sample=12."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Save each result that the analyzer sends, and acknowledge it."),
    ] = None,
    baud: Annotated[int, Option(metavar="N", min=300, max=4_000_000, help="The speed.")] = 9600,
    timeout: Annotated[
        int, Option(metavar="S", min=1, help="Give up after this many seconds of silence.")
    ] = 30,
) -> None:
    """Send a command to an analyzer over a serial line, or collect its results."""
    from vetcasa.core.files import make_folder
    from vetcasa.serial_link import Host, SerialSettings
    from vetcasa.serial_link.typed import typed_content

    verb = command.upper()
    if not port:
        raise InputError("PORT", "is empty", "name the serial device")
    if verb == "LISTEN" and (out is None or words):
        raise InputError("listen", "takes a folder for the results, and no more", "give --out DIR")
    content = {} if verb == "LISTEN" else typed_content(verb, words or [])
    if out:
        make_folder(out)
    save = functools.partial(_save, out) if out else None
    with Host(SerialSettings(port=port, baud=baud), on_result=save, timeout_s=timeout) as analyzer:
        while verb == "LISTEN":
            analyzer.listen(60)
        echo(_as_text(analyzer.ask(verb, **content)))


def _save(folder: Path, result: dict[str, Any]) -> None:
    """A repeat is dropped, and a change of standing replaces its result.

    Another result under a used number, as after a restore, is kept beside it.
    """
    from itertools import count
    from urllib.parse import quote

    from vetcasa.core.files import write_durably

    stem = quote(f"{result['analyzer']}-{result['sample']}-{result['revision']}", safe="")
    content = (_as_text(result) + "\n").encode()
    for copy in count(1):
        path = folder / f"{stem}{f' ({copy})' * (copy > 1)}.json"
        held = _held(path)
        if held is None or _as_measured(held) == _as_measured(result):
            if held is None or held.get(_UPDATE, -1) < result.get(_UPDATE, -1):
                write_durably(path, content)
                echo(f"Saved {path}", err=True)
            return


def _held(path: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    except (ValueError, TypeError):  # somebody else's file, which stays
        return {}


def _as_measured(result: dict[str, Any]) -> list[Any]:
    return [result.get(name) for name in ("finished_at", "animal", "values")]


def _as_text(content: dict[str, Any]) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False)
