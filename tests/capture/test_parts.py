"""An OME stack in several files is one recording."""

import numpy as np
import pytest
import tifffile

from tests.capture.footage import blobs, write_ome_parts
from vetcasa.capture import list_fields, list_samples
from vetcasa.capture.inputs import is_still, join_parts, list_parts, open_clip
from vetcasa.core.errors import InputError

PICTURES = np.array(blobs(12, size=(64, 48)))
TIMED = 'TimeIncrement="0.02"'


def split(folder, *cuts, name="s"):
    return write_ome_parts(folder, np.split(PICTURES, cuts), TIMED, name=name)


def read(path, **options):
    return np.array([frame.pixels for frame in open_clip(path, **options).frames()])


@pytest.mark.parametrize("cuts", [(6,), (11,), (1, 7)])
def test_any_part_or_their_folder_gives_the_whole(tmp_path, cuts):
    parts = split(tmp_path, *cuts)
    for path in (*parts, tmp_path):
        assert np.array_equal(read(path), PICTURES)
        assert [frame.time_s for frame in open_clip(path).frames()] == [n / 50 for n in range(12)]
    assert not any(map(is_still, parts))
    assert join_parts(parts[::-1]) == parts[-1:]
    assert np.array_equal(read(parts[0], alone=True, fps=50), PICTURES[: cuts[0]])


def test_an_archive_counts_each_stack_once(tmp_path):
    firsts = [split(tmp_path, 4, 8, name=name)[0] for name in "ab"]
    samples, passed_over = list_samples(tmp_path, lambda _: False)
    assert ([sample.path for sample in samples], passed_over) == (firsts, [])
    assert list_fields(tmp_path, lambda _: False) == firsts


@pytest.mark.parametrize("gone", [0, 1])
def test_a_missing_part_is_named(tmp_path, gone):
    parts = split(tmp_path, 6)
    parts[gone].unlink()
    for path in (parts[1 - gone], tmp_path):
        with pytest.raises(InputError, match=f"its part {parts[gone].name} is missing"):
            open_clip(path)


def test_a_part_of_another_recording_or_a_short_one_is_refused(tmp_path):
    parts = split(tmp_path / "monday", 6)
    split(tmp_path / "tuesday", 6)[1].replace(parts[1])
    with pytest.raises(InputError, match="from another recording"):
        open_clip(parts[0])
    tifffile.imwrite(parts[1], PICTURES[:5], ome=False)
    with pytest.raises(InputError, match="cut off"):
        open_clip(parts[0])


def test_a_renamed_file_still_knows_itself(tmp_path):
    (path,) = split(tmp_path)
    assert np.array_equal(read(path.rename(tmp_path / "bull 7.tif")), PICTURES)


@pytest.mark.parametrize("has_uuid", [True, False])
def test_parts_that_share_one_description(tmp_path, has_uuid):
    parts = split(tmp_path, 6)
    xml = tifffile.tiffcomment(parts[0])
    for part in parts:
        tifffile.tiffcomment(part, xml if has_uuid else xml.replace(" UUID=", " Creator="))
    assert all(np.array_equal(read(part), PICTURES) for part in parts)
    if not has_uuid:
        with pytest.raises(InputError, match="its own name"):
            read(parts[1].rename(tmp_path / "renamed.tif"))


def test_a_part_is_looked_for_only_beside_the_others(tmp_path):
    parts = split(tmp_path / "a", 6)
    parts[0].write_bytes(parts[0].read_bytes().replace(b'"s_1.ome.tif"', b'"../1ome.tif"'))
    assert list_parts(parts[0]) == [parts[0], tmp_path / "a" / "1ome.tif"]


@pytest.mark.parametrize("holder", ["s.ome.tif", "s.companion.ome"])
def test_a_part_that_holds_only_pixels(tmp_path, holder):
    parts = split(tmp_path, 6)
    (tmp_path / "s.companion.ome").write_text(tifffile.tiffcomment(parts[0]))
    own = f'UUID="urn:uuid:{tmp_path.name}-{parts[1].name}"'
    tifffile.tiffcomment(parts[1], f'<OME {own}><BinaryOnly MetadataFile="{holder}"/></OME>')
    assert np.array_equal(read(parts[1]), PICTURES)
    assert tmp_path / holder in list_parts(parts[1], with_description=True)
    (tmp_path / holder).unlink()
    with pytest.raises(InputError, match=f"{holder} is missing"):
        open_clip(parts[1])
    assert np.array_equal(read(parts[1], alone=True, fps=50), PICTURES[6:])


def test_files_of_one_picture_each_are_stills_and_a_folder_of_frames(tmp_path):
    parts = split(tmp_path, *range(1, 12))
    parts[0].rename(tmp_path / "s_0.ome.tif")
    assert is_still(parts[3]) and join_parts(parts[1:]) == parts[1:]
    assert np.array_equal(read(tmp_path), PICTURES)


def test_two_recordings_or_channels_in_one_file_are_not_run_together(tmp_path):
    path = tmp_path / "a.ome.tif"
    with tifffile.TiffWriter(path) as writer:
        for half in np.split(PICTURES, 2):
            writer.write(half, metadata={"axes": "TYX"})
    with pytest.raises(InputError, match="holds 2 recordings"):
        read(path, fps=50)
    tifffile.imwrite(path, PICTURES.reshape(6, 2, 48, 64), metadata={"axes": "TCYX"})
    with pytest.raises(InputError, match="mixes"):
        read(path, fps=50)


def test_a_real_stack_in_two_parts(data):
    folder = data / "other-programs"
    whole = read(folder / "calibrated.tif")
    for name in ("s_MMStack_Pos0.ome.tif", "s_MMStack_Pos0_1.ome.tif"):
        assert np.array_equal(read(folder / name), whole)
