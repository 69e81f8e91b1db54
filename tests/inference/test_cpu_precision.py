"""Which CPUs get INT8, with stand-ins for their /proc/cpuinfo and their speed."""

from dataclasses import replace

import pytest

from vetcasa.core import machine
from vetcasa.core.errors import InputError
from vetcasa.inference import cpu_precision, open_backend
from vetcasa_export.bundling import publish

PROCESSORS = {
    "avx2": "model name\t: AMD EPYC\nflags\t\t: fpu avx avx2 fma\n",
    "vnni": "model name\t: AMD EPYC\nflags\t\t: fpu avx2 avx512f avx512_vnni\n",
    "orin": "processor\t: 0\nFeatures\t: fp asimd asimdrdm asimddp\nCPU part\t: 0xd42\n",
}


@pytest.fixture
def bundle(small_bundle, tmp_path):
    """Its INT8 file is told from the other by its content."""
    files = {name: small_bundle.read(name) for name in ("model.onnx", "reference.npz")}
    files["model.int8-cpu.onnx"] = small_bundle.onnx("fp16")
    manifest = small_bundle.manifest.model_copy(update={"variants": ("fp32", "int8-cpu")})
    return publish(manifest, files, tmp_path / "model")


@pytest.fixture
def be(monkeypatch, tmp_path):
    """Become a processor on which INT8 takes that share of the time. Gives the timings made."""
    (tmp_path / "proc").mkdir()
    monkeypatch.setattr(machine, "ROOT", tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv(cpu_precision.SETTING)

    def become(name, share):
        (tmp_path / "proc/cpuinfo").write_text(PROCESSORS[name])
        timed = []

        def time_ms(bundle, model):
            timed.append(model)
            return 1 if model == bundle.onnx() else share

        monkeypatch.setattr(cpu_precision, "cpu_time_ms", time_ms)
        return timed

    return become


@pytest.mark.parametrize(
    ("name", "share", "variant"),
    [("vnni", 0.5, "int8-cpu"), ("orin", 0.5, "int8-cpu"), ("vnni", 0.95, "fp32")],
)
def test_dot_products_get_int8_where_it_is_faster(bundle, be, name, share, variant):
    be(name, share)
    assert open_backend(bundle, "cpu").variant == variant


def test_the_choice_is_kept_until_the_processor_changes(bundle, be):
    be("vnni", 0.5), cpu_precision.choose_cpu_variant(bundle)
    timed = be("vnni", 2)
    assert cpu_precision.choose_cpu_variant(bundle) == "int8-cpu" and not timed
    be("orin", 2)
    assert cpu_precision.choose_cpu_variant(bundle) == "fp32"


def test_a_damaged_record_is_made_again(bundle, be, tmp_path):
    be("vnni", 2), cpu_precision.choose_cpu_variant(bundle)
    (record,) = (tmp_path / "cache/vetcasa/cpu").iterdir()
    record.write_bytes(b"\xff\0")
    be("vnni", 0.5)
    assert cpu_precision.choose_cpu_variant(bundle) == "int8-cpu" == record.read_text()


def test_without_dot_products_the_manifest_decides(bundle, be):
    timed = be("avx2", 0.5)
    assert cpu_precision.choose_cpu_variant(bundle) == "fp32"
    manifest = bundle.manifest.model_copy(update={"cpu_variant": "int8-cpu"})
    assert cpu_precision.choose_cpu_variant(replace(bundle, manifest=manifest)) == "int8-cpu"
    assert not timed


def test_with_nowhere_to_record_a_choice_none_is_made(bundle, be, tmp_path):
    (tmp_path / "cache").touch()
    assert not be("vnni", 0.5) and cpu_precision.choose_cpu_variant(bundle) == "fp32"


def test_a_laboratory_can_hold_every_bench_to_one_variant(bundle, be, monkeypatch):
    be("vnni", 0.5)
    monkeypatch.setenv(cpu_precision.SETTING, " Fixed")
    assert cpu_precision.choose_cpu_variant(bundle) == "fp32"
    monkeypatch.setenv(cpu_precision.SETTING, "fast")
    with pytest.raises(InputError, match="auto or fixed"):
        cpu_precision.choose_cpu_variant(bundle)
