import pytest

from tests.station.benches import analyzer, clips, with_fields
from vetcasa.core.errors import InputError, StateError
from vetcasa.reporting.exporting import write_export
from vetcasa.results.entered import Details, Entries
from vetcasa.station.sample import analysing
from vetcasa.store.footage import CHECKSUM, size_bytes

BUDGET = 2.5e6


@pytest.fixture
def station(tmp_path):
    with analyzer(tmp_path / "data", footage_gb=BUDGET / 1e9) as running:
        running.station.finish(with_fields(running.station))
        yield running.station


def from_files(station, paths, check=lambda: None):
    details = Details(animal="A", species="bull")
    options = {"um_per_px": 1, "fps": None, "key": str(paths), "progress": lambda *_: None}
    return station.file_analysis.from_files(paths, details, Entries(), check=check, **options)


def padded(path, share):
    path.write_bytes(clips()[0].read_bytes().ljust(int(share * BUDGET), b"\0"))
    return path


def test_a_clip_that_is_not_stored_evicts_nothing(station, tmp_path):
    checks = []

    def refuse_at_last():
        if checks:
            raise StateError("a", "was withdrawn", "")
        checks.append(1)

    with pytest.raises(StateError):
        from_files(station, [padded(tmp_path / "a.mp4", 0.92)], refuse_at_last)
    assert station.store.footage.samples() == [1]
    from_files(station, [tmp_path / "a.mp4"])
    assert station.store.footage.samples() == [2]


def test_a_folder_s_fields_share_the_budget(station, tmp_path):
    from_files(station, [padded(tmp_path / f"{name}.mp4", 0.9) for name in "abc"])
    assert station.store.footage.samples() == [1]
    assert size_bytes(station.store.folder / "footage") <= BUDGET
    assert any("no room" in problem for problem in station.status().problems)


def test_captures_do_not_evict_a_clip_that_is_analysed_again(station, monkeypatch):
    observe = analysing.observe_clip

    def after_captures(*arguments):
        monkeypatch.undo()
        for _ in range(4):
            station.finish(with_fields(station))
        return observe(*arguments)

    monkeypatch.setattr(analysing, "observe_clip", after_captures)
    assert station.reanalyse(1, "check").result == station.store.get(1, 1).result
    assert station.review.picture(1) and 2 not in station.store.footage.samples()


@pytest.mark.parametrize("damage", ["cut", "zeroed", "cut with no checksum"])
def test_a_damaged_clip_makes_no_revision(station, damage):
    clip = station.store.footage.clip(1, 1)
    half = clip.read_bytes()[: clip.stat().st_size // 2]
    clip.write_bytes(half.ljust(clip.stat().st_size * (damage == "zeroed"), b"\0"))
    if "checksum" in damage:
        clip.with_name(CHECKSUM).unlink()
    with pytest.raises(InputError, match="cut off or damaged"):
        station.reanalyse(1, "check")
    assert station.store.get(1).revision == 1


def test_damaged_tracks_cost_the_report_only_its_picture(station, tmp_path):
    (tracks,) = station.store.folder.glob("footage/1/*/tracks*")
    tracks.write_bytes(tracks.read_bytes()[:9000])
    assert station.review.picture(1) is None
    write_export(tmp_path / "a.pdf", station.store, [1], decimal_comma=False)
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(InputError, match="track file of field 1"):
        station.review.field(1, 1)
    assert len(list(station.store.footage.damage())) == 1
