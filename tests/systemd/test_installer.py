"""The installer, always under a scratch root."""

import os
import runpy
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CONFIG = ROOT / "configs/simulated.toml"
ENABLED = "etc/systemd/system/multi-user.target.wants/vetcasa.service"

# It makes an environment of itself, and fails at the step that a file beside it names.
QUICK_PYTHON = """#!/bin/sh
if [ "$2" = venv ]; then mkdir -p "$3/bin" && cp "$0" "$3/bin/python"; exit; fi
case "$*" in *pip*) step=pip ;; *) step=prepare ;; esac
echo "$step by $(id -u), enabled: $(ls {root}/etc/systemd/system/*.wants 2>/dev/null): $*"
[ ! -e {folder}/fail-$step ]
"""


class Machine:
    def __init__(self, folder):
        self.folder, self.root, self.wheels = folder, folder / "root", folder / "the wheels"
        self.wheels.mkdir()
        self.python = folder / "python"

    def run(self, *arguments, status=0, script=ROOT / "systemd/install.sh"):
        command = [script, "--root", self.root, "--python", self.python, *arguments]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert done.returncode == status, done.stdout
        return done.stdout

    def install(self, *arguments, status=0):
        return self.run(self.wheels, "--config", CONFIG, *arguments, status=status)

    def releases(self):
        return sorted((self.root / "opt/vetcasa").glob("release-*"))

    def files(self):
        """All but the releases."""
        found = (path for top in ("etc", "var", "usr") for path in (self.root / top).rglob("*"))
        return {
            str(path.relative_to(self.root)): path.is_symlink() or path.read_bytes()
            for path in found
            if path.is_symlink() or path.is_file()
        }

    def give_a_kiosk(self, monkeypatch):
        for name in ("cage", "chromium"):
            (self.folder / name).symlink_to(shutil.which("true"))
        (self.root / "sys/class/drm/card0-DP-1").mkdir(parents=True)
        monkeypatch.setenv("PATH", str(self.folder), prepend=os.pathsep)

    def store_a_sample(self):
        (self.root / "var/lib/vetcasa").mkdir(parents=True, exist_ok=True)
        (self.root / "var/lib/vetcasa/samples").write_text("kept")


@pytest.fixture
def bare(program):
    """Not under tmp_path, which the service's user could not enter."""
    program("systemd-sysusers")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Machine(Path(folder))


@pytest.fixture
def machine(bare):
    (bare.wheels / "vetcasa-0.1.0-py3-none-any.whl").touch()
    bare.python.write_text(QUICK_PYTHON.format(root=bare.root, folder=bare.folder))
    bare.python.chmod(0o755)
    return bare


def test_it_installs_offline_and_checks_unprivileged_before_it_enables(machine):
    output = machine.install()
    files = machine.files()
    assert {ENABLED, "etc/udev/rules.d/70-vetcasa.rules", "usr/local/bin/vetcasa"} <= set(files)
    assert ENABLED.replace("vetcasa", "vetcasa-kiosk") not in files
    assert "--no-index" in output and "[tensorrt]" not in output
    (check,) = (line for line in output.splitlines() if line.startswith("prepare"))
    assert "enabled: :" in check and "by 0," not in check
    assert (machine.root / "etc/vetcasa/vetcasa.toml").stat().st_mode & 0o777 == 0o640


def test_a_second_run_keeps_the_samples_and_the_edited_configuration(machine):
    machine.install()
    machine.store_a_sample()
    (machine.root / "etc/vetcasa/vetcasa.toml").write_text("edited")
    before, old = machine.files(), machine.releases()
    (machine.wheels / "cuda_bindings-12.9.1-py3-none-any.whl").touch()
    output = machine.install()
    assert "Keeping" in output and ".whl[tensorrt]" in output
    assert machine.files() == before
    assert machine.releases() == [(machine.root / "opt/vetcasa/current").resolve()] != old


@pytest.mark.parametrize("step", ["pip", "prepare"])
def test_a_failure_enables_nothing_and_spares_the_release_in_use(machine, step):
    fault = machine.folder / f"fail-{step}"
    fault.touch()
    machine.install(status=2)
    assert not machine.releases()
    assert not [name for name in machine.files() if "vetcasa" in name]
    fault.unlink()
    machine.install()
    before = machine.files(), machine.releases()
    fault.touch()
    assert "nothing was changed" in machine.install(status=2)
    assert (machine.files(), machine.releases()) == before
    assert (machine.root / "opt/vetcasa/current/bin/python").exists()


def test_uninstalling_leaves_the_samples_and_the_configuration(machine, monkeypatch):
    machine.give_a_kiosk(monkeypatch)
    machine.install("--kiosk")
    assert ENABLED.replace("vetcasa", "vetcasa-kiosk") in machine.files()
    machine.store_a_sample()
    machine.run("--uninstall", script=machine.root / "opt/vetcasa/current/install.sh")
    machine.run("--uninstall")
    left = {name for name in machine.files() if "vetcasa" in name}
    assert left == {"etc/vetcasa/vetcasa.toml", "var/lib/vetcasa/samples"}
    assert not (machine.root / "opt/vetcasa").exists()


@pytest.mark.parametrize("cause", ["is a snap", "does not run as", "no display"])
def test_a_kiosk_that_could_not_start_is_refused_before_the_switch(machine, monkeypatch, cause):
    machine.give_a_kiosk(monkeypatch)
    machine.install()
    before, browser = (machine.files(), machine.releases()), machine.folder / "chromium"
    if cause == "no display":
        shutil.rmtree(machine.root / "sys")
    else:
        browser.unlink()
        snap = shutil.copy(shutil.which("true"), machine.folder / "snap")
        browser.symlink_to(snap if cause == "is a snap" else shutil.which("false"))
    assert cause in machine.install("--kiosk", status=2)
    assert (machine.files(), machine.releases()) == before


def test_the_selftest_runs_as_the_service_and_leaves_a_report_even_if_it_fails(
    machine, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    assert "is not installed" in machine.run("--selftest", status=2)
    machine.install()
    (machine.folder / "fail-prepare").touch()
    machine.run("--selftest", status=1, script=machine.root / "opt/vetcasa/current/install.sh")
    report = (tmp_path / "vetcasa-selftest.txt").read_text()
    assert "vetcasa selftest --config" in report and "by 0," not in report


def test_a_wrong_request_changes_nothing(machine):
    assert "needs --config" in machine.run(machine.wheels, status=2)
    assert "holds no wheel" in machine.run(machine.folder, status=2)
    assert "is no option" in machine.install("--purge", status=2)
    assert "needs a value" in machine.install("--python", status=2)
    (machine.wheels / "vetcasa-0.2.0-py3-none-any.whl").touch()
    assert "several wheels" in machine.install(status=2)
    assert not machine.root.exists()


def test_engines_are_built_only_for_tensorrt(monkeypatch):
    monkeypatch.setattr("vetcasa.inference.selection.obstacle", lambda name: None)
    commands = runpy.run_path(str(ROOT / "systemd/prepare.py"))["commands"]
    engine, doctor = commands(ROOT / "configs/jetson.toml")
    assert (engine, doctor) == (["engine"], ["doctor", "--backend", "tensorrt"])
    monkeypatch.setattr(
        "vetcasa.inference.selection.obstacle", {"tensorrt": "no", "cuda": "no"}.get
    )
    assert commands(CONFIG) == [["doctor", "--backend", "auto"]]


@pytest.mark.slow
def test_a_real_installation_from_a_folder_of_wheels(bare):
    sources = bare.folder / "sources"
    built = shutil.ignore_patterns(".*", "build", "*.so", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, sources, ignore=built)
    # The service's user must be able to run the interpreter, so one in a home will not do.
    bare.python = Path("/usr/bin/python3")
    subprocess.run([bare.python, "-m", "venv", bare.folder / "builder"], check=True)
    pip = bare.folder / "builder/bin/pip"
    subprocess.run([pip, "wheel", "--quiet", "--wheel-dir", bare.wheels, sources], check=True)

    (bare.folder / "wrong.toml").write_text('colour = "red"\n[camera]\nkind = "simulator"')
    assert "colour" in bare.install("--config", bare.folder / "wrong.toml", status=2)
    assert "cpu" in bare.install()
    program = bare.root / "opt/vetcasa/current/bin/vetcasa"
    serve = [program, "serve", "--config", bare.root / "etc/vetcasa/vetcasa.toml", "--port", "0"]
    data = ["--data-dir", bare.root / "var/lib/vetcasa"]
    with subprocess.Popen([*serve, *data], stderr=subprocess.PIPE, text=True) as service:
        ready = any("is ready at" in line for line in service.stderr)
        service.terminate()
    assert (ready, service.returncode) == (True, 0)
