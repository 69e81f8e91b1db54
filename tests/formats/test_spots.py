import numpy as np
import openpyxl
import pytest

import vetcasa
from tests.motility.scenes import dead, swimmers, times
from vetcasa import InputError

FPS, UM_PER_PX = 49, 0.5
TRACKMATE = """LABEL,ID,TRACK_ID,POSITION_X,POSITION_Y,POSITION_T,FRAME
Label,Spot ID,Track ID,X,Y,T,Frame
Label,Spot ID,Track ID,X,Y,T,Frame
,,,({0}),({0}),({1}),
"""


@pytest.fixture(scope="module")
def spots():
    """Track, frame, and x and y in µm, in no order."""
    rng, t = np.random.default_rng(0), times(1, FPS)
    paths = np.vstack([swimmers(rng, t, 6), dead(rng, t, 4)]).round(3)
    rows = [(int(n), int(f), float(z.real), float(z.imag)) for (n, f), z in np.ndenumerate(paths)]
    return [rows[at] for at in rng.permutation(len(rows))]


def values(path, **options):
    result = vetcasa.measure(path, species="bull", **options)
    shares = result.total_motility_pct, result.progressive_motility_pct
    return [result.fps, result.cells_per_frame, *shares, *result.kinematics.values()]


def trackmate(spots, unit="micron", size=1, clock="sec", tick=1 / FPS):
    lines = (
        f"ID{at},{at},{n},{x / size:.3f},{y / size:.3f},{f * tick:.5f},{f}\n"
        for at, (n, f, x, y) in enumerate(spots)
    )
    return TRACKMATE.format(unit, clock) + "".join(lines) + "ID,99999,,5.0,5.0,0.0,0\n"


def plain(spots, head="track,frame,x,y", size=UM_PER_PX):
    return head + "\n" + "".join(f"{n},{f},{x / size:.3f},{y / size:.3f}\n" for n, f, x, y in spots)


def test_every_form_gives_what_motchallenge_gives(spots, tmp_path):
    path, given = tmp_path / "tracks.csv", {"fps": FPS, "um_per_px": UM_PER_PX}
    path.write_text("".join(f"{f + 1},{n},{2 * x},{2 * y},0,0,1\n" for n, f, x, y in spots))
    expected = pytest.approx(values(path, **given), abs=0.01)
    for text, options in [
        (trackmate(spots), {}),
        (trackmate(spots), {"um_per_px": UM_PER_PX}),
        (trackmate(spots, "µm", clock="ms", tick=1000 / FPS), {}),
        (trackmate(spots, "pixel", UM_PER_PX, "frame", 1), given),
        (plain(spots), given),
        (plain(spots, "ID,Frame,X (µm),Y (µm)", 1), {"fps": FPS}),
        ("Tracks\n\n" + plain(spots).replace(",", ";").replace(".", ","), given),
    ]:
        path.write_text(text, encoding="utf-8")
        assert values(path, **options) == expected, text[:200]
    book = openpyxl.Workbook()
    for row in [("particle", "frame", "x_um", "y_um"), *spots]:
        book.active.append(row)
    book.save(tmp_path / "tracks.xlsx")
    assert values(tmp_path / "tracks.xlsx", fps=FPS) == expected


def test_what_a_table_does_not_state_is_asked_for(spots, tmp_path):
    path = tmp_path / "tracks.csv"
    for text, options, said in [
        (trackmate(spots, "pixel"), {}, "give --um-per-px"),
        (trackmate(spots, "inch"), {"um_per_px": 1}, "no known unit"),
        (trackmate(spots, clock="frame", tick=1), {}, "give --fps"),
        (trackmate(spots, tick=1), {}, "say 1 frames a second"),
        (trackmate(spots), {"size_px": (640, 480)}, "size of a pixel"),
        (trackmate(spots + spots[:1]), {}, "line 505: the track is in this frame twice"),
        (plain(spots) + "3,60,,4\n", {"fps": FPS, "um_per_px": 1}, "line 502: the spot has no"),
        ("1,1,5,5,2,2,1\n", {}, "give --fps and --um-per-px"),
    ]:
        path.write_text(text)
        with pytest.raises(InputError, match=said):
            values(path, **options)


def test_a_real_export_is_read_in_its_own_units(data):
    result = vetcasa.measure(data / "other-programs" / "trackmate-spots.csv", species="human")
    assert (result.fps, result.frames) == (49, 50)
    assert result.tracks["x_um"].max() > 246 and result.total_motility_pct > 70
