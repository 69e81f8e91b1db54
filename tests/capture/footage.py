"""Writes footage the way that labs' software does."""

import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import tifffile


def write_video(path, pictures, fps, codec="libx264", pixels="yuv420p", *, stamps=None, **settings):
    """`stamps` count in `tick_s`, by default a frame period. Other settings go to the encoder."""
    rate = Fraction(fps).limit_denominator(1001)
    tick_s = settings.pop("tick_s", 1 / rate)
    with av.open(str(path), "w", options=settings.pop("muxer", {})) as container:
        container.metadata.update(settings.pop("tags", {}))
        stream = container.add_stream(codec, rate)
        stream.height, stream.width = pictures[0].shape[:2]
        stream.pix_fmt = pixels
        stream.codec_context.time_base = tick_s
        stream.codec_context.thread_count = 1
        if "rotation" in settings:
            stream.set_display_rotation(settings.pop("rotation"))
        if "aspect" in settings:
            stream.codec_context.sample_aspect_ratio = settings.pop("aspect")
        if codec in ("mjpeg", "mpeg4", "wmv2", "mpeg2video"):
            quality = settings.pop("quality", 2)
            settings |= {"qmin": quality, "qmax": quality}
        if codec == "libx265":
            settings["x265-params"] = "log-level=none:pools=none"
        stream.options = {name: str(value) for name, value in settings.items()}
        for index, picture in enumerate(pictures):
            layout = "rgb24" if picture.ndim == 3 else f"gray{'16le' * (picture.itemsize == 2)}"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), layout)
            full = "yuvj" in pixels or not pixels.startswith("yu")
            planar = pixels.replace("yuyv422", "yuv422p")  # packing does not convert the range
            frame = frame.reformat(format=planar, src_color_range=2, dst_color_range=1 + full)
            frame = frame.reformat(format=pixels)
            frame.pts, frame.time_base = index if stamps is None else int(stamps[index]), tick_s
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_folder(folder, pictures, name="frame{}.png", numbers=None):
    folder.mkdir(parents=True)
    for number, picture in zip(numbers or range(1, len(pictures) + 1), pictures, strict=True):
        path = folder / name.format(number)
        path.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())
    return folder


def write_ser(path, pictures, times_s=()):
    height, width = pictures[0].shape
    header = struct.pack("<14s7I136x", b"LUCAM-RECORDER", 0, 0, 0, width, height, 8, len(pictures))
    ticks = 638_000_000_000_000_000 + np.round(np.multiply(times_s, 1e7)).astype("<i8")
    path.write_bytes(header + np.array(pictures).tobytes() + ticks.tobytes())
    return path


def write_ome_parts(folder, parts, pixels="", planes="", name="s"):
    """An OME stack with a file for each list of pictures. `pixels` are attributes, as XML."""
    folder.mkdir(exist_ok=True)
    paths = [folder / f"{name}{f'_{n}' * (n > 0)}.ome.tif" for n in range(len(parts))]
    blocks, count = "", 0
    for path, pictures in zip(paths, parts, strict=True):
        link = f'<UUID FileName="{path.name}">urn:uuid:{folder.name}-{path.name}</UUID>'
        blocks += f'<TiffData FirstT="{count}" PlaneCount="{len(pictures)}">{link}</TiffData>'
        count += len(pictures)
    height, width = parts[0][0].shape
    for path, pictures in zip(paths, parts, strict=True):
        xml = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{folder.name}-{path.name}"><Image ID="Image:0"><Pixels Type="uint8" '
            f'DimensionOrder="XYCZT" SizeX="{width}" SizeY="{height}" SizeC="1" SizeZ="1" '
            f'SizeT="{count}" {pixels}>{blocks}{planes}</Pixels></Image></OME>'
        )
        options = {"description": xml.encode(), "metadata": None, "photometric": "minisblack"}
        tifffile.imwrite(path, np.array(pictures), **options)
    return paths


def arrivals(rng, count, fps, *, jitter=0.0, late=(), lost=(), stall_s=0.03):
    """The slots of the frames that a steady camera delivers, and the times at which they come."""
    slots = np.setdiff1d(np.arange(count), lost)
    times_s = (slots + rng.uniform(0, jitter, len(slots))) / fps + stall_s * np.isin(slots, late)
    for at in range(1, len(slots)):
        times_s[at] = max(times_s[at], times_s[at - 1] + 0.001)
    return slots, times_s


def weave(pictures, first_parity=0):
    woven = [later.copy() for later in pictures[1::2]]
    for frame, earlier in zip(woven, pictures[::2], strict=False):
        frame[first_parity::2] = earlier[first_parity::2]
    return woven


def blobs(count, *, cells=12, speed_px=3.0, noise=2.0, size=(160, 120), seed=0):
    """Bright spots on grey, the first `cells` of twelve of them moving in straight lines."""
    rng = np.random.default_rng(seed)
    places = rng.uniform(0.2, 0.8, (12, 2)) * size
    angles = rng.uniform(0, 2 * np.pi, 12)
    steps = speed_px * np.c_[np.cos(angles), np.sin(angles)] * (np.arange(12) < cells)[:, None]
    pictures = []
    for index in range(count):
        x, y = ((places + index * steps) % size).T
        across = np.exp(-((np.arange(size[0]) - x[:, None]) ** 2) / 14)
        down = np.exp(-((np.arange(size[1]) - y[:, None]) ** 2) / 14)
        picture = 90 + 130 * down.T @ across + rng.normal(0, noise, size[::-1])
        pictures.append(picture.round().clip(0, 255).astype(np.uint8))
    return pictures
