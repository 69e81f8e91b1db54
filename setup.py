"""The Cython build. Everything else is in pyproject.toml."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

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
