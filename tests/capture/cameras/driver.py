"""A double of the kernel's UVC driver, behind an ordinary file that serves as its memory."""

import errno
import mmap
import os
import time
from collections import deque

import cv2
import numpy as np

from vetcasa.capture.cameras import videodev as v

WIDTH, HEIGHT, PADDING = 64, 48, 16
LENGTH = 4 * mmap.ALLOCATIONGRANULARITY
RED = np.full((HEIGHT, WIDTH, 3), (40, 40, 200), np.uint8)
Y, U, V = 91, 104, 198
"""The same red in BT.601."""


class Driver:
    def __init__(self, path):
        self.path = path
        path.write_bytes(bytes(4 * LENGTH))
        self.rates = {"YUYV": [30], "MJPG": [30, 60, 120]}
        self.controls = {
            v.CID_EXPOSURE_AUTO: 3,
            v.CID_EXPOSURE_AUTO_PRIORITY: 1,
            v.CID_EXPOSURE_ABSOLUTE: 156,
            v.CID_GAIN: 0,
        }
        self.caps = v.CAP_VIDEO_CAPTURE | v.CAP_STREAMING
        self.format, self.fps, self.exposures, self.sequence = "YUYV", 30, 0, 0
        self.state = "running"
        self.faults = deque()
        self.true_fps, self.stamp_us = None, 0

    def __call__(self, file, request, argument):
        if self.state == "unplugged":
            raise OSError(errno.ENODEV, os.strerror(errno.ENODEV))
        if request == v.QUERYCAP:
            argument.card, argument.device_caps = b"Scope Cam", self.caps
        elif request in (v.G_FMT, v.S_FMT):
            asked = argument.fmt.pix.pixelformat.to_bytes(4, "little").decode()
            self.format = asked if asked in self.rates else next(iter(self.rates))
            stride = WIDTH * (2 if "Y" in self.format[:2] else 1) + PADDING
            argument.fmt.pix = v.PixFormat(WIDTH, HEIGHT, v.fourcc(self.format), 1, stride)
        elif request == v.S_PARM:
            asked = argument.denominator / argument.numerator
            self.fps = min(self.rates[self.format], key=lambda fps: abs(fps - asked))
        elif request == v.G_PARM:
            argument.numerator, argument.denominator = 1, self.fps
        elif request == v.REQBUFS:
            argument.count, self.queue, self.sequence = 4, deque(), 0
        elif request == v.QUERYBUF:
            argument.length, argument.m.offset = LENGTH, argument.index * LENGTH
        elif request == v.QBUF:
            self.queue.append(argument.index)
        elif request == v.DQBUF:
            self._expose(file, argument)
        elif request in (v.G_CTRL, v.S_CTRL):
            self._control(request, argument)
        else:
            assert request == v.STREAMON

    def _control(self, request, control):
        if control.id not in self.controls:
            raise OSError(errno.EINVAL, "no such control")
        if request == v.S_CTRL:
            automatic = self.controls.get(v.CID_EXPOSURE_AUTO) != v.EXPOSURE_MANUAL
            if control.id == v.CID_EXPOSURE_ABSOLUTE and automatic:
                raise OSError(errno.EACCES, "inactive")
            self.controls[control.id] = min(control.value, 100)
        control.value = self.controls[control.id]

    def _expose(self, file, buffer):
        time.sleep(0.002)
        if self.state == "stalled":
            raise BlockingIOError
        fault = self.faults.popleft() if self.faults else None
        self.sequence += 1 + (fault == "overrun")
        self.exposures += 1 + (fault in ("overrun", "skipped by the camera"))
        data = self._picture()
        buffer.index, buffer.sequence = self.queue.popleft(), self.sequence
        buffer.bytesused = len(data) - 30 * (fault == "short")
        buffer.flags = v.BUF_FLAG_ERROR * (fault == "flagged")
        arrival_s = self.exposures / (self.true_fps or self.fps) + 0.03 * (fault == "late")
        self.stamp_us = max(round(1e6 * arrival_s), self.stamp_us + 500)  # frames queue up
        buffer.tv_sec, buffer.tv_usec = divmod(self.stamp_us, 10**6)
        os.pwrite(file, data, buffer.index * LENGTH)

    def _picture(self):
        if self.format == "MJPG":
            return cv2.imencode(".jpg", RED)[1].tobytes()
        rows = {
            "GREY": [[Y] * WIDTH] * HEIGHT,
            "YUYV": [[Y, U, Y, V] * (WIDTH // 2)] * HEIGHT,
            "UYVY": [[U, Y, V, Y] * (WIDTH // 2)] * HEIGHT,
            "NV12": [[Y] * WIDTH] * HEIGHT + [[U, V] * (WIDTH // 2)] * (HEIGHT // 2),
        }[self.format]
        return b"".join(bytes(row) + bytes(PADDING) for row in rows)
