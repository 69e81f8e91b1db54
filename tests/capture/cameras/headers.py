"""Holds ctypes declarations to the C headers that they were written from."""

import ctypes
import subprocess


def layout_claims(structure, c_type, members=None):
    """Claims of where each field lies and how large it is. `members` maps our names to C's."""
    claims = {}
    for name, kind in structure._fields_:
        if name != "rest":
            member = (members or {}).get(name, name)
            claims[f"offsetof({c_type}, {member})"] = getattr(structure, name).offset
            claims[f"sizeof((({c_type} *)0)->{member})"] = ctypes.sizeof(kind)
    return claims


def false_claims(gcc, header, claims, flags=()):
    """What the compiler says against `claims`, a map from C expressions to their values."""
    source = f"#include <stddef.h>\n#include <{header}>\n" + "".join(
        f'_Static_assert({claim} == {value}u, "{claim}");\n' for claim, value in claims.items()
    )
    command = [gcc, *flags, "-fsyntax-only", "-xc", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True).stderr
