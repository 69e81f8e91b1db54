import io
import zipfile

import pytest

from tests.station.benches import analyzer, with_fields
from vetcasa.core.errors import InputError
from vetcasa.results.entered import Mark


def test_only_frames_that_are_corrected_whole_become_labels(tmp_path):
    def labelled(*marks):
        station.mark(sample, 1, marks)
        archive = zipfile.ZipFile(io.BytesIO(station.review.export_labels(sample)))
        names = [name for name in archive.namelist() if name.startswith("labels/")]
        return {int(name[-8:-4]): len(archive.read(name).splitlines()) for name in names}

    def swimmer(frame, x=9):
        return Mark(kind="missed", grade="motile", frame=frame, x=x, y=9)

    with analyzer(tmp_path) as running:
        station = running.station
        sample = with_fields(station)
        field = station.review.field(sample, 1)
        window = next(w for w in field.motility.windows if w["frames"] == field.motility.frames)
        cells = (field.observation.tracks.points["frame"] == 13).sum()
        false = Mark(kind="false", track=int(window["track"]), frame=13)
        assert labelled(false) == {13: cells - 1}
        assert labelled(false.model_copy(update={"frame": 2}), swimmer(13), swimmer(13, 50)) == {
            13: cells + 1
        }
        with pytest.raises(InputError, match="mark them all on one frame"):
            labelled(swimmer(13), swimmer(20, 50))
