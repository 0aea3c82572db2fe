"""NVRTC and the stand-in CUDA driver through ctypes, for tests that play a library other than tracefuse.

Importing this neither fails nor initialises the driver.
"""

import contextlib
import ctypes
import sys
from collections.abc import Iterator, Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import numpy.typing as npt


def _load_nvrtc() -> tuple[ctypes.CDLL | None, str | None]:
    try:
        for entry in sys.path:
            wheel = Path(entry, "nvidia/cu13/lib/libnvrtc.so.13")
            if wheel.exists():
                # NVRTC opens its builtins by name, and the wheel's folder is not on the loader's path.
                for builtins in wheel.parent.glob("libnvrtc-builtins.so.*"):
                    ctypes.CDLL(str(builtins))
                return ctypes.CDLL(str(wheel)), None
        return ctypes.CDLL("libnvrtc.so.13"), None
    except OSError as error:
        return None, f"NVRTC 13 is not installed: {error}"


def _load_standin() -> tuple[ctypes.CDLL | None, str | None]:
    try:
        library = ctypes.CDLL("libcuda.so.1")
        library.standin_count.restype = ctypes.c_longlong
        library.standin_fault.restype = c_char_p
    except (OSError, AttributeError):
        return None, "needs the stand-in driver: run under scripts/with-standin-gpu"
    return library, None


_nvrtc, NVRTC_MISSING = _load_nvrtc()
_driver, STANDIN_MISSING = _load_standin()


def _nvrtc_output(program: c_void_p, kind: str) -> bytes:
    size = c_size_t()
    getattr(_nvrtc, f"nvrtcGet{kind}Size")(program, byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    getattr(_nvrtc, f"nvrtcGet{kind}")(program, buffer)
    return buffer.raw


def compile_cuda(source: str, arch: str = "sm_90", options: Sequence[str] = ()) -> tuple[bytes, str]:
    """Returns a cubin that the stand-in can load, and the compiler's log. Raises with the log if compilation fails."""
    if _nvrtc is None:
        raise RuntimeError(NVRTC_MISSING)
    # NVRTC's cache would initialise the driver, and would leave out the log of a source that it has seen.
    arguments = [each.encode() for each in (f"--gpu-architecture={arch}", "-lineinfo", "--no-cache", *options)]
    program = c_void_p()
    if status := _nvrtc.nvrtcCreateProgram(byref(program), source.encode(), b"test.cu", 0, None, None):
        raise RuntimeError(f"nvrtcCreateProgram failed with error {status}")
    try:
        status = _nvrtc.nvrtcCompileProgram(program, len(arguments), (c_char_p * len(arguments))(*arguments))
        log = _nvrtc_output(program, "ProgramLog").rstrip(b"\0").decode()
        if status:
            raise RuntimeError(f"NVRTC failed with error {status}:\n{log}")
        return _nvrtc_output(program, "CUBIN"), log
    finally:
        _nvrtc.nvrtcDestroyProgram(byref(program))


class DriverError(RuntimeError):
    def __init__(self, function: str, code: int, fault: str) -> None:
        super().__init__(f"{function} failed with error {code}" + (f"; the last fault was: {fault}" if fault else ""))
        self.code = code


class Standin:
    """The stand-in's controls, and checked driver calls. Addresses and handles are ints; stream 0 is the legacy one."""

    @property
    def library(self) -> ctypes.CDLL:
        if _driver is None:
            raise RuntimeError(STANDIN_MISSING)
        return _driver

    def count(self, name: str) -> int:
        value: int = self.library.standin_count(name.encode())
        if value < 0:
            raise KeyError(name)
        return value

    def fail_next(self, function: str, error: int, after: int = 0) -> None:
        self.library.standin_fail_next(function.encode(), error, after)

    def fault(self) -> str:
        return str(self.library.standin_fault().decode())

    def reset(self) -> None:
        self.library.standin_reset()

    def call(self, function: str, *arguments: object) -> None:
        """Calls any entry point. An int is passed as 64 bits, which also serves for a narrower parameter."""
        widened = [c_uint64(each) if isinstance(each, int) else each for each in arguments]
        if code := getattr(self.library, function)(*widened):
            raise DriverError(function, code, self.fault())

    def create(self, function: str, *arguments: object) -> int:
        """Calls an entry point that stores a handle or an address through its first parameter."""
        result = c_uint64()
        self.call(function, byref(result), *arguments)
        return result.value

    @contextlib.contextmanager
    def context(self, device: int = 0) -> Iterator[None]:
        """Makes the device's primary context current. The calls below need one."""
        self.call("cuInit", 0)
        self.call("cuCtxPushCurrent_v2", self.create("cuDevicePrimaryCtxRetain", c_int(device)))
        try:
            yield
        finally:
            self.create("cuCtxPopCurrent_v2")
            self.call("cuDevicePrimaryCtxRelease_v2", c_int(device))

    def allocate(self, size: int) -> int:
        return self.create("cuMemAlloc_v2", size)

    def free(self, address: int) -> None:
        self.call("cuMemFree_v2", address)

    def upload(self, address: int, values: npt.ArrayLike, stream: int = 0) -> None:
        array = np.ascontiguousarray(values)
        self.call("cuMemcpyHtoDAsync_v2", address, array.ctypes.data, array.nbytes, stream)

    def download(self, address: int, shape: int | tuple[int, ...], dtype: npt.DTypeLike, stream: int = 0) -> np.ndarray:
        array = np.empty(shape, dtype)
        self.call("cuMemcpyDtoHAsync_v2", array.ctypes.data, address, array.nbytes, stream)
        return array

    def create_stream(self, non_blocking: bool = True) -> int:
        return self.create("cuStreamCreate", int(non_blocking))

    def destroy_stream(self, stream: int) -> None:
        self.call("cuStreamDestroy_v2", stream)

    def synchronize(self, stream: int | None = None) -> None:
        """Waits for one stream, or for the whole context."""
        if stream is None:
            self.call("cuCtxSynchronize")
        else:
            self.call("cuStreamSynchronize", stream)

    def load(self, image: bytes) -> int:
        return self.create("cuModuleLoadData", image)

    def unload(self, module: int) -> None:
        self.call("cuModuleUnload", module)

    def launch(
        self,
        module: int,
        name: str,
        *arguments: int | np.generic,
        grid: int = 1,
        block: int = 32,
        shared: int = 0,
        stream: int = 0,
    ) -> None:
        """Queues a kernel. An int serves for a pointer or any integer; pass other types as NumPy scalars."""
        function = self.create("cuModuleGetFunction", module, name.encode())
        values = [np.array(each, np.int64 if isinstance(each, int) else None) for each in arguments]
        pointers = (c_void_p * len(values))(*(each.ctypes.data for each in values))
        self.call("cuLaunchKernel", function, grid, 1, 1, block, 1, 1, shared, stream, pointers, None)


class OfALibrary:
    """As CuPy's: DLPack both ways."""

    def __init__(self, array):
        self.capsule, self.array = array.__dlpack__(stream=1), array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    @classmethod
    def from_dlpack(cls, array):
        return cls(array)


standin = Standin()
