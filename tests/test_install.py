"""The package as a stranger gets it: by each route, into an empty environment."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.conftest import missing

ROOT = Path(__file__).resolve().parents[1]
SOURCE_ROOTS = ("edge", "export", "native")
IMPORT_ALL = """
import pkgutil, vetcasa
for module in pkgutil.walk_packages(vetcasa.__path__, "vetcasa."):
    if not module.name.endswith("__main__") and ".engines." not in module.name:  # they need CUDA
        try:
            __import__(module.name)
        except ModuleNotFoundError as error:  # only the studies may need their extra
            assert ".studies." in module.name and error.name in ("matplotlib", "sklearn"), error
"""
# What the analyzer does, in the tests that take least time over it.
QUICK_ON_OLDEST = (
    "core formats native profiles results release store reporting station/test_station.py "
    "station/sample station/delivery capture/test_video.py "
    "capture/test_pictures.py detection/test_points.py tracking/test_casa.py "
    "motility/test_kinematics.py cli/test_batch.py"
)


def call(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def python_310():
    """From $PYTHON310, the PATH, pyenv or uv. A pyenv shim may be on the PATH and not run."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    managed = [
        *pyenv.glob("versions/3.10*/bin/python"),
        *Path.home().glob(".local/share/uv/python/cpython-3.10*/bin/python"),
    ]
    for python in filter(None, [os.environ.get("PYTHON310"), shutil.which("python3.10"), *managed]):
        check = "import ensurepip, sys; assert sys.version_info[:2] == (3, 10)"
        if subprocess.run([python, "-c", check], capture_output=True).returncode == 0:
            return python
    missing("no Python 3.10 was found; name one in $PYTHON310")


def environment(python, folder):
    call(python, "-m", "venv", folder)
    return folder / "bin"


def jetpack_environment(folder):
    """As on JetPack 6: Python 3.10, pip 22.0.2, and the system's setuptools 59.6 in sight."""
    asked = "import os, sys; print(os.path.realpath(sys.executable), os.__file__, sep='\\n')"
    python, a_module = call(python_310(), "-c", asked).splitlines()
    library, system = folder / "system/lib/python3.10", folder / "system/bin/python3.10"
    for made in (library, system.parent):
        made.mkdir(parents=True)
    shutil.copy(python, system)
    for entry in Path(a_module).parent.iterdir():
        if entry.name != "site-packages":
            (library / entry.name).symlink_to(entry)
    call(system, "-m", "venv", "--system-site-packages", folder / "venv")
    programs, old = folder / "venv/bin", ["pip==22.0.2", "setuptools==59.6.0"]
    packages = call(system, "-c", "import site; print(site.getsitepackages()[0])").strip()
    call(programs / "pip", "install", "--no-compile", *old)
    call(programs / "pip", "install", "--no-compile", "--target", packages, old[1])
    return programs


@pytest.fixture(scope="module")
def sources(tmp_path_factory, program):
    """A copy of what git keeps, so that nothing built in the checkout stands in for a file."""
    copy = tmp_path_factory.mktemp("sources")
    listed = call(program("git"), "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: name and os.path.lexists(ROOT / name), listed.split("\0")):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name, follow_symlinks=False)
    return copy


@pytest.fixture(scope="module")
def sdist(sources, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    shutil.copytree(sources, folder / "sources", symlinks=True)
    script = "from setuptools import build_meta; build_meta.build_sdist('../dist')"
    call(sys.executable, "-c", script, cwd=folder / "sources")
    return next((folder / "dist").iterdir())


@pytest.fixture(scope="module")
def jetpack(sources, tmp_path_factory):
    """The environment after the manual's upgrade of pip, and how an install went before it."""
    programs = jetpack_environment(tmp_path_factory.mktemp("jetpack"))
    command = [programs / "pip", "install", "--no-deps", sources]
    too_soon = subprocess.run(command, capture_output=True, text=True)
    route = (ROOT / "docs/install.md").read_text("utf-8").partition("### Jetson")[2]
    upgrade = next(line for line in route.splitlines() if line.startswith("pip install"))
    call(programs / "pip", *upgrade.split()[1:])
    return programs, too_soon


@pytest.fixture(scope="module")
def oldest(request, jetpack, tmp_path_factory):
    """A wheel from the sdist, installed on Python 3.10 with NumPy 1, as on JetPack 6."""
    folder, programs = tmp_path_factory.mktemp("oldest"), jetpack[0]
    sdist = request.getfixturevalue("sdist")
    call(programs / "pip", "wheel", "--no-deps", "--no-cache-dir", "--wheel-dir", folder, sdist)
    (wheel,) = folder.glob("*.whl")
    call(programs / "pip", "install", "--no-compile", wheel, "numpy<2")
    return programs, wheel


def assert_runs_the_main_job(programs, folder, strace):
    assert "torch" not in call(programs / "pip", "freeze")
    watched = [strace, "--seccomp-bpf", "-f", "-e", "trace=socket", "-o", folder / "sockets"]
    assert "result.json" in call(*watched, programs / "vetcasa", "demo", cwd=folder)
    assert "AF_INET" not in (folder / "sockets").read_text()
    result = json.loads((folder / "demo" / "result.json").read_text())
    assert 60 < result["total_motility_pct"] < 80 and result["concentration_m_per_ml"] > 0

    command = [programs / "vetcasa", "train", "--recipe", "default", "--out", "model"]
    refused = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert refused.returncode == 2 and ".[export]" in refused.stderr


def test_a_build_with_the_systems_setuptools_fails_and_says_what_to_do(jetpack):
    refused = jetpack[1]
    assert refused.returncode and "UNKNOWN" not in refused.stdout
    assert "setuptools 59.6.0" in refused.stderr and "pip install --upgrade pip" in refused.stderr


def test_the_wheel_holds_every_model_profile_font_and_page(sources, oldest):
    held = {*zipfile.ZipFile(oldest[1]).namelist()}
    kept = {
        (Path(folder) / name).relative_to(sources / root).as_posix()
        for root in SOURCE_ROOTS
        for folder, _, names in os.walk(sources / root, followlinks=True)
        for name in names
        if not name.endswith((".pyx", ".pxd", ".md"))
    }
    assert not kept - held
    assert sum(name.endswith(".so") for name in held) == len([*sources.glob("native/**/*.pyx")])


def test_a_wheel_runs_with_no_torch_and_no_network(oldest, tmp_path, program):
    assert "numpy==1." in call(oldest[0] / "pip", "freeze")
    assert_runs_the_main_job(oldest[0], tmp_path, program("strace"))
    call(oldest[0] / "python", "-c", IMPORT_ALL, cwd=tmp_path)


@pytest.mark.parametrize(
    "tests",
    [
        QUICK_ON_OLDEST,
        pytest.param("capture cli motility quality serial_link station", marks=pytest.mark.slow),
    ],
    ids=["quick", "more"],
)
def test_the_runtimes_tests_pass_on_the_oldest_versions(oldest, tmp_path, tests):
    pip = [oldest[0] / "pip", "install", "--no-compile"]
    call(*pip, "hypothesis", "pypdf", "pytest", "pyyaml", "scipy", "pandas", "numpy<2")
    call(*pip, "--no-deps", "labmcp-astm-lis==0.1.3", "--ignore-requires-python")
    paths = [f"tests/{name}" for name in tests.split()]
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", "--basetemp", tmp_path]
    # These need a browser and the export stage.
    options += ["--ignore=tests/reporting/test_page.py"]
    options += ["--ignore=tests/station/assays/test_tails.py"]
    call(oldest[0] / "pytest", *options, *paths, cwd=ROOT)


@pytest.mark.slow
@pytest.mark.parametrize("route", ["sdist", "git"])
def test_the_sources_install_and_run(request, sources, tmp_path, program, route):
    if route == "git":
        clone = shutil.copytree(sources, tmp_path / "clone", symlinks=True)
        git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
            call(*git, *step, cwd=clone)
    target = f"git+{clone.as_uri()}" if route == "git" else request.getfixturevalue("sdist")
    programs = environment(sys.executable, tmp_path / "venv")
    call(programs / "pip", "install", "--no-compile", target)
    assert_runs_the_main_job(programs, tmp_path, program("strace"))
