"""What an OME-TIFF file's XML says: where its frames are, their times and their scale."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from vetcasa.capture.units import in_seconds, in_um
from vetcasa.core.errors import InputError
from vetcasa.core.limits import check_frame_count


@dataclass(frozen=True, slots=True)
class Run:
    """Frames that follow one another in one file."""

    path: Path
    uuid: str | None
    """What that file should call itself."""
    first_page: int
    count: int | None
    """None for all the file's pages."""


@dataclass(frozen=True, slots=True)
class Ome:
    """The image that one file holds, or holds a part of."""

    runs: list[Run]
    """In order of time. Empty where the file's own pages are the frames."""
    axes: str
    """Those of Z, C and T along which there is more than one plane."""
    interval_s: float | None
    times_s: list[float]
    """Empty unless every plane has one."""
    pixel_um: tuple[float | None, float | None]
    """Width and height."""
    described_in: Path | None
    """Another file, where this one holds only pixels."""


def file_uuid(xml: str) -> str | None:
    """Return the name by which the other parts know this file."""
    parser: ElementTree.XMLPullParser[Element] = ElementTree.XMLPullParser(["start"])
    for start in range(0, len(xml), 4096):  # the rest may be megabytes
        parser.feed(xml[start : start + 4096])
        for event in parser.read_events():
            root = event[-1]
            return root.get("UUID") if isinstance(root, Element) else None
    return None


def read_ome(path: Path, xml: str, read_xml: Callable[[Path], str]) -> Ome | None:
    """Read an OME description. Raises `ElementTree.ParseError` or `ValueError`.

    `read_xml` gives another file's XML.
    """
    root = ElementTree.fromstring(xml)
    own_uuid, described_in = root.get("UUID"), None
    if (pointer := root.find("{*}BinaryOnly")) is not None:
        described_in = _beside(path, pointer.get("MetadataFile", ""))
        root = ElementTree.fromstring(read_xml(described_in))
    if any(link.get("FileName") == path.name for link in root.iterfind(".//{*}UUID")):
        own_uuid = ""  # its name is surer, since some writers give all the parts one UUID
    images = [(pixels, _runs(pixels, path, own_uuid)) for pixels in root.iterfind("*/{*}Pixels")]
    if not images:
        return None
    here = [each for each in images if any(run.path == path for run in each[1])]
    if not here:  # it was renamed, and all is well unless it is one part of several
        pixels, runs = images[0]
        here = [(pixels, runs if len({run.path for run in runs}) > 1 else [])]
    stacks = [each for each in here if _axes(each[0])]
    if len(stacks) > 1:
        cause = f"holds {len(stacks)} recordings"
        raise InputError(path, cause, "save each position or series as a file of its own")
    pixels, runs = (stacks or here)[0]
    planes = sorted(pixels.iterfind("{*}Plane"), key=lambda plane: _order(plane, "The"))
    times_s = [in_seconds(plane.get("DeltaT"), plane.get("DeltaTUnit", "s")) for plane in planes]
    width_um, height_um = (
        in_um(pixels.get(f"PhysicalSize{side}"), pixels.get(f"PhysicalSize{side}Unit", "um"))
        for side in "XY"
    )
    return Ome(
        runs if stacks else [],
        _axes(pixels),
        in_seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s")),
        [] if None in times_s else [time_s or 0.0 for time_s in times_s],
        (width_um, height_um),
        described_in,
    )


def _runs(pixels: Element, path: Path, own_uuid: str | None) -> list[Run]:
    blocks = sorted(pixels.iterfind("{*}TiffData"), key=lambda block: _order(block, "First"))
    links = [block.find("{*}UUID") for block in blocks]
    runs = []
    for block, link in zip(blocks, links, strict=True):
        holder, uuid = path, None
        # A file that was renamed still knows itself.
        if link is not None:
            uuid = (link.text or "").strip() or None
            if uuid is None or uuid != own_uuid:
                holder = _beside(path, link.get("FileName", path.name))
        count = int(block.get("PlaneCount", block.get("NumPlanes", int("IFD" in block.attrib))))
        check_frame_count(path, count)
        runs.append(Run(holder, uuid, int(block.get("IFD", 0)), count or None))
    return runs


def _axes(pixels: Element) -> str:
    channel = pixels.find("{*}Channel")
    colours = 1 if channel is None else int(channel.get("SamplesPerPixel", 1))
    least = {"Z": 1, "C": colours, "T": 1}
    return "".join(axis for axis in least if int(pixels.get(f"Size{axis}", 1)) > least[axis])


def _order(element: Element, prefix: str) -> list[int]:
    return [int(element.get(prefix + axis, 0)) for axis in "TZC"]


def _beside(path: Path, name: str) -> Path:
    """A file's text never leads outside its own folder."""
    return path.parent / PureWindowsPath(name).name
