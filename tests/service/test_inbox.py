import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.station.benches import analyzer, clips, started, with_fields
from tests.waiting import until
from vetcasa.service.inbox import job
from vetcasa.service.inbox.arrivals import list_arrivals
from vetcasa.service.inbox.job import MAX_DEATHS
from vetcasa.station.sample import analysing

SHEET = 'animal = "{}"\nspecies = "bull"\num_per_px = 1\n'


@pytest.fixture
def station(tmp_path):
    (tmp_path / "inbox").mkdir()
    with analyzer(tmp_path) as running:
        yield running.station


@pytest.fixture
def inbox(station):
    return station.store.folder / "inbox"


def held(inbox, name, words):
    path = inbox / f"{name}.held.txt"
    return until(lambda: path.exists() and words in path.read_text())


def test_a_clip_is_held_until_its_details_are_right(station, inbox):
    on_the_bench = started(station)
    shutil.copy(clips()[0], inbox / "Étalon 7.MP4")
    held(inbox, "étalon 7", "has no étalon 7.toml")
    (inbox / "Étalon 7.toml").write_text(SHEET.format("A") + "dilutoin = 3")
    held(inbox, "étalon 7", "line 4, dilutoin")
    until(lambda: any("1 held" in problem for problem in station.status().problems))
    (inbox / "Étalon 7.toml").write_text(SHEET.format("A"))
    until(lambda: [path.name for path in inbox.iterdir()] == ["done"])
    record = station.store.get(on_the_bench + 1)
    assert (record.details.animal, record.fields[0].source) == ("A", "Étalon 7.MP4")
    assert len(list(inbox.glob("done/sample-2/*"))) == 2 and station.status().sample == on_the_bench
    assert station.reanalyse(2, "check").result == record.result


def test_a_folder_is_one_sample_and_waits_for_its_last_writer(station, inbox):
    (inbox / "b").mkdir()
    content = clips()[1].read_bytes()
    with (inbox / "b/2.mp4").open("wb") as slow:
        shutil.copy(clips()[0], inbox / "b/1.mp4")
        (inbox / "b.toml").write_text(SHEET.format("B") + "[entered]\nconcentration_m_per_ml = 900")
        # Once a later arrival is done, the inbox has had its chance to take this one.
        shutil.copy(clips()[0], inbox / "c.mp4")
        (inbox / "c.mp4.toml").write_text(SHEET.format("C"))
        assert [found.animal for found in until(station.store.search)] == ["C"]
        assert not list(inbox.glob("*.held.txt"))
        slow.write(content)
    (found,) = until(lambda: station.store.search(animal="B"))
    assert len(station.store.get(found.sample).fields) == 2
    assert found.values["concentration_m_per_ml"] == 900


def test_a_folder_that_could_not_be_moved_away_is_held_with_its_details(
    station, inbox, monkeypatch
):
    """As when another user copied it in."""
    monkeypatch.setattr(os, "access", lambda path, *_, **__: path != inbox / "b")
    (inbox / "b").mkdir()
    shutil.copy(clips()[0], inbox / "b/1.mp4")
    (inbox / "b.toml").write_text(SHEET.format("B"))
    until(lambda: (inbox / "b.held.txt").exists() or station.store.search())
    assert not station.store.search() and (inbox / "b.toml").exists()
    held(inbox, "b", "may not be moved")


def test_a_cut_off_clip_is_held_and_a_stored_one_is_not_taken_twice(station, inbox):
    (inbox / "a.mp4").write_bytes(clips()[0].read_bytes()[:5000])
    (inbox / "a.toml").write_text(SHEET.format("A"))
    held(inbox, "a", "cut off")
    shutil.copy(clips()[0], inbox / "a.mp4")
    until(lambda: len(list(inbox.iterdir())) == 1)
    for path in list(inbox.glob("done/*/*")):  # as after a kill between storing and moving
        path.rename(inbox / path.name)
    until(lambda: len(list(inbox.glob("done/sample-1/*"))) == 2)
    assert len(station.store.search()) == 1


def test_a_clip_that_keeps_killing_the_service_is_held(tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    shutil.copy(clips()[0], inbox / "a.mp4")
    (inbox / "a.toml").write_text(SHEET.format("A"))
    crash = (
        "import os, pathlib, sys, time; from tests.station import benches;"
        "from vetcasa.station.sample.file_analysis import FileAnalysis;"
        "FileAnalysis.from_files = lambda *_, **__: os._exit(9);"
        "camera = {'kind': 'replay', 'files': [sys.argv[2]]}; benches.clips = list;"
        "running = benches.analyzer(pathlib.Path(sys.argv[1]), camera=camera); running.__enter__();"
        "time.sleep(60)"
    )
    for _ in range(MAX_DEATHS):
        command = [sys.executable, "-c", crash, tmp_path, clips()[0]]
        assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == 9
    with analyzer(tmp_path) as running:
        held(inbox, "a", "stopped 3 times")
        (inbox / "a.mp4").touch()
        until(running.station.store.search)


def test_arrivals_pair_by_name_and_pass_over_litter(tmp_path):
    names = "a.1.avi A.1.TOML b.avi b.mp4 b.toml c.avi.part .c.avi Thumbs.db a.1.held.txt"
    for name in names.split():
        (tmp_path / name).touch()
    found = {each.name: (len(each.sheets), len(each.footage)) for each in list_arrivals(tmp_path)}
    assert found == {"a.1": (1, 1), "b": (1, 2)}


@pytest.fixture
def paused(monkeypatch):
    """Stops the analysis of a dropped clip at its first frame, until `go` is set."""
    began, go, observe = threading.Event(), threading.Event(), analysing.observe_clip

    def observe_clip(observer, clip, progress):
        def pausing(*report):
            progress(*report)
            if "inbox" in clip.path.parts:
                began.set()
                go.wait()

        return observe(observer, clip, pausing)

    monkeypatch.setattr(analysing, "observe_clip", observe_clip)
    yield began, go
    go.set()


def drop(inbox, name, clip, animal):
    shutil.copy(clip, inbox / f"{name}{clip.suffix}")
    (inbox / f"{name}.toml").write_text(SHEET.format(animal))


def kept(station, animal):
    (found,) = until(lambda: station.store.search(animal=animal))
    return station.store.footage.clip(found.sample, 1).read_bytes()


def test_a_clip_that_comes_during_its_namesake_s_analysis_waits_for_its_own_details(
    station, inbox, paused
):
    drop(inbox, "cap", clips()[0], "A")
    assert paused[0].wait(60)
    shutil.copy(clips()[1], inbox / "cap.mp4")
    held(inbox, "cap", "has no cap.toml")
    paused[1].set()
    assert kept(station, "A") == clips()[0].read_bytes()
    (inbox / "cap.toml").write_text(SHEET.format("B"))
    assert kept(station, "B") == clips()[1].read_bytes()


def test_a_clip_that_is_written_to_after_it_was_taken_is_set_aside(station, inbox, paused):
    shutil.copy(clips()[0], other_name := inbox.with_name("link.mp4"))
    (inbox / "cap.mp4").hardlink_to(other_name)
    (inbox / "cap.toml").write_text(SHEET.format("A"))
    assert paused[0].wait(60)
    before = other_name.stat()
    with other_name.open("r+b") as file:
        file.write(b"\0\0\0\1")
    os.utime(other_name, ns=(before.st_atime_ns, before.st_mtime_ns))
    paused[1].set()
    held(inbox / "cap.held", "cap", "changed after it was taken")
    assert {"cap.mp4", "cap.toml"} < {path.name for path in inbox.glob("cap.held/*")}
    until(lambda: any("cap.held" in problem for problem in station.status().problems))
    assert not station.store.search() and not (inbox / "cap.toml").exists()


def test_held_details_do_not_label_another_clip(station, inbox):
    (inbox / "a.mp4").write_bytes(clips()[0].read_bytes()[:5000])
    (inbox / "a.toml").write_text(SHEET.format("A"))
    held(inbox, "a", "cut off")
    shutil.copy(clips()[1], inbox / "a.mp4")
    held(inbox, "a", "is not the clip that a.toml came with")
    (inbox / "a.toml").write_text(SHEET.format("B"))
    assert kept(station, "B") == clips()[1].read_bytes() and len(station.store.search()) == 1


def test_two_clips_of_one_name_size_and_date_are_two_samples(inbox):
    contents = [path.read_bytes() for path in clips()]
    contents = [each.ljust(max(map(len, contents)), b"\0") for each in contents]
    for sample, content in enumerate(contents, 1):
        for name, written in (("a.mp4", content), ("a.toml", SHEET.format("A").encode())):
            (part := inbox / f"{name}.part").write_bytes(written)
            os.utime(part, (0, 0))
            part.rename(inbox / name)
        assert until((inbox / f"done/sample-{sample}/a.mp4").exists)
    assert [path.read_bytes() for path in sorted(inbox.glob("done/*/a.mp4"))] == contents


def test_the_bench_goes_first_and_the_status_shows_the_inbox(station, inbox, paused):
    record = station.finish(with_fields(station))
    drop(inbox, "a", clips()[0], "A")
    drop(inbox, "b", clips()[1], "B")
    assert paused[0].wait(60)
    until(lambda: station.status().inbox.waiting == 1)
    progress = station.status().inbox
    assert (progress.name, progress.frames) == ("a", 25) and progress.frames_done > 0
    assert station.reanalyse(record.sample, "check").revision == 2
    with station._analyser.going_first():
        paused[1].set()
        beat = station.status().inbox.frames_done
        station.finish(with_fields(station))
        assert station.status().inbox.frames_done <= beat + 16 and not station.store.search("A")
    assert kept(station, "B") and until(lambda: station.status().inbox is None)


def test_a_pipe_and_a_hung_analysis_are_held_and_the_inbox_goes_on(
    station, inbox, paused, monkeypatch
):
    os.mkfifo(inbox / "a.toml")
    shutil.copy(clips()[0], inbox / "a.mp4")
    held(inbox, "a", "a.toml: is not an ordinary file")
    monkeypatch.setattr(job, "HANG_S", 1)
    drop(inbox, "b", clips()[0], "B")
    held(inbox, "b", "no progress")
    until(lambda: any(problem.endswith("again. Also a") for problem in station.status().problems))
    monkeypatch.setattr(job, "HANG_S", 60)
    paused[1].set()
    drop(inbox, "c", clips()[1], "C")
    assert kept(station, "C") and len(station.store.search()) == 1


@pytest.mark.parametrize("name", [os.fsdecode("Jörg".encode("latin-1")), "~name"])
def test_a_name_that_is_odd_is_taken(station, inbox, name):
    drop(inbox, name, clips()[0], "A")
    assert kept(station, "A") == clips()[0].read_bytes()
    assert station.reanalyse(1, "check").fields[0].source.endswith(("J?rg.mp4", "~name.mp4"))


def test_details_saved_again_after_their_clip_was_taken_do_not_label_the_next(tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    with analyzer(tmp_path) as running:
        shutil.copy(clips()[0], inbox / "cap.mp4")
        (inbox / "cap.toml").write_text(SHEET.format("A"))
        until(lambda: list(inbox.glob("done/sample-1/*.toml")))
        (inbox / "cap.toml").write_text(SHEET.format("A") + "volume_ml = 6")
        held(inbox, "cap", "saved again")
    (inbox / "cap.held.txt").unlink()
    shutil.copy(clips()[1], inbox / "cap.mp4")
    with analyzer(tmp_path) as running:
        store = running.station.store
        held(inbox, "cap", "saved again")
        (inbox / "cap.toml").write_text(SHEET.format("B"))
        until(lambda: len(store.search()) == 2)
        assert [found.animal for found in store.search()] == ["B", "A"]


def test_details_that_lie_alone_say_what_becomes_of_them(station, inbox):
    (inbox / "a.toml.txt").write_text(SHEET.format("A"))
    held(inbox, "a.toml", "rename it to a.toml")
    (inbox / "a.toml.txt").rename(inbox / "a.toml")
    held(inbox, "a", "the next clip of its name will get these details")
