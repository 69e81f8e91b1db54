"""The Cython build. Everything else is in pyproject.toml."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, __version__, setup

# Where system packages are visible, an old pip lets the system's setuptools hide the one that
# pyproject.toml asks for. Before version 61, that would build an empty package called UNKNOWN.
if int(__version__.split(".")[0]) < 77:
    raise SystemExit(
        f"vetcasa cannot be built with setuptools {__version__}, which an old pip has taken from "
        "the system. Run `pip install --upgrade pip` in this environment, and try again."
    )

flags = ["-O3", "-g0"]
extensions = [
    Extension(".".join(source.with_suffix("").parts[1:]), [str(source)], extra_compile_args=flags)
    for source in sorted(Path("native").rglob("*.pyx"))
]
directives = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
}
setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        include_path=["native"],
        compiler_directives=directives,
    ),
    options={"build_ext": {"parallel": True}},
)
