"""The errors that a user can act on."""

from os import PathLike


class InputError(ValueError):
    """Bad input. The message is one line: what is at fault, why, and what to do."""

    def __init__(self, source: str | PathLike[str], cause: str, remedy: str) -> None:
        super().__init__(source, cause, remedy)
        self.source, self.cause, self.remedy = str(source), cause, remedy

    def __str__(self) -> str:
        return " ".join(f"{self.source}: {self.cause}; {self.remedy}".splitlines())
