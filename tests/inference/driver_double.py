"""A CUDA driver in host memory. Queued work runs only when it is waited for, as it may on a GPU."""

import ctypes
import itertools
import threading

from cuda.bindings import driver as real

OK = real.CUresult.CUDA_SUCCESS


class DriverDouble:
    CUresult = real.CUresult
    CUdevice_attribute = real.CUdevice_attribute
    CUstream_flags = real.CUstream_flags
    CUstreamCaptureMode = real.CUstreamCaptureMode

    def __init__(self):
        self.gpu_name = b"Double"
        self.memory, self.streams, self.graphs, self.capturing = {}, {}, {}, {}
        self.handles = itertools.count(1)
        self.thread = threading.local()

    def enqueue(self, stream, work):
        assert self.thread.context
        self.capturing.get(stream, self.streams[stream]).append(work)
        return True

    def copy(self, target, source, size, stream):
        def work():
            assert size <= min(len(self.memory[target]), len(self.memory[source]))
            ctypes.memmove(target, source, size)

        return self.enqueue(stream, work)

    def cuInit(self, Flags):
        return (OK,)

    def cuDeviceGet(self, ordinal):
        return OK, ordinal

    def cuDeviceGetAttribute(self, attrib, dev):
        return OK, 8

    def cuDeviceGetName(self, length, dev):
        return OK, (self.gpu_name + b"\0").ljust(length)

    def cuDriverGetVersion(self):
        return OK, 12060

    def cuDevicePrimaryCtxRetain(self, dev):
        return OK, "context"

    def cuCtxSetCurrent(self, ctx):
        self.thread.context = ctx
        return (OK,)

    def cuMemAlloc(self, bytesize):
        assert self.thread.context
        block = (ctypes.c_byte * bytesize)()
        self.memory[ctypes.addressof(block)] = block
        return OK, ctypes.addressof(block)

    def cuMemAllocHost(self, bytesize):
        return self.cuMemAlloc(bytesize)

    def cuMemFree(self, dptr):
        del self.memory[dptr]
        return (OK,)

    def cuMemFreeHost(self, p):
        return self.cuMemFree(p)

    def cuMemcpyHtoDAsync(self, dstDevice, srcHost, ByteCount, hStream):
        self.copy(dstDevice, srcHost, ByteCount, hStream)
        return (OK,)

    def cuMemcpyDtoHAsync(self, dstHost, srcDevice, ByteCount, hStream):
        self.copy(dstHost, srcDevice, ByteCount, hStream)
        return (OK,)

    def cuStreamCreate(self, Flags):
        self.streams[handle := next(self.handles)] = []
        return OK, handle

    def cuStreamSynchronize(self, hStream):
        assert hStream not in self.capturing
        while self.streams[hStream]:
            self.streams[hStream].pop(0)()
        return (OK,)

    def cuStreamDestroy(self, hStream):
        assert not self.streams.pop(hStream)
        return (OK,)

    def cuStreamBeginCapture(self, hStream, mode):
        self.capturing[hStream] = []
        return (OK,)

    def cuStreamEndCapture(self, hStream):
        self.graphs[handle := next(self.handles)] = self.capturing.pop(hStream)
        return OK, handle

    def cuGraphInstantiate(self, hGraph, flags):
        self.graphs[handle := next(self.handles)] = self.graphs[hGraph]
        return OK, handle

    def cuGraphLaunch(self, hGraphExec, hStream):
        self.streams[hStream] += self.graphs[hGraphExec]
        return (OK,)

    def cuGraphDestroy(self, hGraph):
        del self.graphs[hGraph]
        return (OK,)

    def cuGraphExecDestroy(self, hGraphExec):
        return self.cuGraphDestroy(hGraphExec)
