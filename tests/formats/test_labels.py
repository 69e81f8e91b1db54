import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vetcasa.core.errors import InputError
from vetcasa.formats.labels import Label, read_labels

HEAD = [Label("sperm", (25, 30, 10, 20))]
VOC = """<annotation><object><name>Sperm</name>
<bndbox><xmin>20</xmin><ymin>20</ymin><xmax>30</xmax><ymax>40</ymax></bndbox>
</object></annotation>"""
COCO = {
    "images": [{"id": 7, "file_name": "C:\\lab\\A_1.JPG"}],
    "categories": [{"id": 3, "name": "sperm"}],
    "annotations": [{"image_id": 7, "category_id": 3, "bbox": [20, 20, 10, 20]}],
}


def folder(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return root


@pytest.mark.parametrize(
    "labels", [{"Annotations/a_1.xml": VOC}, {"labels.json": json.dumps(COCO)}], ids=["voc", "coco"]
)
def test_boxes_come_as_centres_and_unlabelled_pictures_are_left_out(tmp_path, labels):
    (image,) = read_labels(folder(tmp_path, {"img/a_1.jpg": "", "img/a_2.jpg": "", **labels}))
    assert (image.path.name, image.labels, image.relative) == ("a_1.jpg", HEAD, False)


@given(
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from([" ", "\t", "  ", ",", ";", ", "]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_yolo_reads_the_same_however_it_was_saved(tmp_path_factory, mark, gap, ending):
    line = gap.join(["1", "0.25", ".3", "1e-1", "0.2"]) + ending
    files = {"a.PNG": "", "a.txt": mark + 2 * line, "classes.txt": f"{mark}debris\r\nSperm \r\n"}
    (image,) = read_labels(folder(tmp_path_factory.mktemp("yolo"), files))
    assert image.relative and image.labels == 2 * [Label("sperm", (0.25, 0.3, 0.1, 0.2))]


def test_labels_find_their_own_split_and_names_come_from_yaml(tmp_path):
    files = {f"images/{split}/1.jpg": "" for split in ("train", "val")}
    files |= {"labels/train/1.txt": "0 .5 .5 .1 .1", "labels/val/1.txt": ""}
    train, val = read_labels(folder(tmp_path, files | {"data.yaml": "names:\n  0: head\n"}))
    assert (train.path.parent.name, train.labels[0].name) == ("train", "head")
    assert (val.path.parent.name, val.labels) == ("val", [])


def test_frames_of_one_clip_are_one_recording(tmp_path):
    stems = ["a_001", "A_12", "a_3_jpg.rf.0f3c", "b_001"]
    files = {f"{stem}.{suffix}": "" for stem in stems for suffix in ("jpg", "txt")}
    recordings = [image.recording for image in read_labels(folder(tmp_path, files))]
    assert sorted(map(recordings.count, set(recordings))) == [1, 3]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "holds no pictures with"),
        ({"a_1.txt": "0 .5 .5 .1 .1\n0 0,5 0,5 0,1 0,1"}, "line 2"),
        ({"a_1.txt": "0 320 240 10 10"}, "not between 0 and 1"),
        ({"a_1.txt": "0 .5 .5 0 .1"}, "positive size"),
        ({"a_1.txt": "0 nan .5 .1 .1"}, "line 1"),
        ({"a_1.xml": VOC[:60]}, "not Pascal VOC"),
        ({"a_1.xml": VOC, "a_1.txt": ""}, "a second time"),
        ({"l.json": json.dumps(COCO)[:50]}, "not COCO"),
        ({"l.json": json.dumps(COCO).replace("A_1", "b_1")}, "b_1.JPG, which is missing"),
    ],
)
def test_faulty_labels_are_refused_by_cause(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(folder(tmp_path, {"a_1.jpg": "", **files}))
