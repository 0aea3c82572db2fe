"""Exchange of arrays with CuPy, PyTorch and JAX. Their kernels are machine code, so these tests need a real GPU."""

import os

import numpy as np
import pytest
from oracle import DTYPES, assert_same, count, expression

import tracefuse

LENGTH = 1 << 20
# A few tenths of a second: far longer than the host needs to queue the rest of a test.
DELAY_CYCLES = 500_000_000
SPIN = """
extern "C" __global__ void spin(long long cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {}
}
"""
# The first round compiles, loads and allocates, which may wait for the GPU and so hide a race. Each round has its own
# values, so that what an earlier one left in memory is wrong.
ROUNDS = [1, 2, 3]


class Cupy:
    def __init__(self):
        self.module = cupy = pytest.importorskip("cupy")
        self.upload, self.download, self.from_dlpack = cupy.asarray, cupy.asnumpy, cupy.from_dlpack
        self.from_interface = cupy.asarray
        self.synchronize = cupy.cuda.runtime.deviceSynchronize
        self.spin = cupy.RawKernel(SPIN, "spin")

    def address(self, array):
        return array.data.ptr

    def full(self, value):
        return self.module.full(LENGTH, value, "float32")

    def new_stream(self):
        return self.module.cuda.Stream(non_blocking=True)

    def on(self, stream):
        return stream

    def delay(self):
        self.spin((1,), (1,), (np.int64(DELAY_CYCLES),))


class Torch:
    def __init__(self):
        self.module = torch = pytest.importorskip("torch")
        if not torch.cuda.is_available():
            pytest.skip("this PyTorch sees no GPU")
        self.from_dlpack, self.synchronize = torch.from_dlpack, torch.cuda.synchronize
        self.new_stream, self.on = torch.cuda.Stream, torch.cuda.stream

    def upload(self, array):
        return self.module.from_numpy(array).cuda()

    def download(self, tensor):
        return tensor.cpu().numpy()

    def from_interface(self, array):
        return self.module.as_tensor(array, device="cuda")

    def address(self, tensor):
        return tensor.data_ptr()

    def full(self, value):
        return self.module.full((LENGTH,), value, dtype=self.module.float32, device="cuda")

    def delay(self):
        self.module.cuda._sleep(DELAY_CYCLES)


class Jax:
    def __init__(self):
        # It would take most of the GPU's memory.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        self.module = jax = pytest.importorskip("jax")
        if jax.default_backend() != "gpu":
            pytest.skip("this JAX sees no GPU")
        jax.config.update("jax_enable_x64", True)
        self.upload, self.download, self.from_dlpack = jax.device_put, np.asarray, jax.numpy.from_dlpack

    def address(self, array):
        return array.unsafe_buffer_pointer()


class InterfaceOnly:
    """Hides DLPack, which would be preferred."""

    def __init__(self, array):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__


def only(*libraries):
    return pytest.mark.parametrize("library", libraries, indirect=True)


@pytest.fixture(params=[Cupy, Torch, Jax])
def library(request, gpu):
    """The pool stays on: freeing memory waits for the GPU, which would hide a race."""
    if "stand-in" in tracefuse.cuda.device_names()[0]:
        pytest.skip("CuPy, PyTorch and JAX need a real GPU, not the stand-in driver")
    return request.param()


@tracefuse.jit(allow_transfers=False)
def double(x):
    return x + x


def address(array):
    return array.__cuda_array_interface__["data"][0]


def assert_all(array, value):
    assert_same(array, np.full(LENGTH, value, np.float32))


@pytest.mark.parametrize("dtype", DTYPES)
def test_arrays_come_in_and_go_out_with_no_copy(library, dtype):
    values = (np.arange(35 * 33).reshape(35, 33) % 7).astype(dtype)
    theirs, transfers = library.upload(values), count("transfers")
    assert address(tracefuse.to_device(theirs)) == library.address(theirs)
    result = double(theirs)
    assert (type(result), result.device) == (type(theirs), theirs.device)
    assert_same(library.download(result), values + values)
    ours = double(tracefuse.to_device(theirs))
    assert library.address(library.from_dlpack(ours)) == address(ours)
    assert count("transfers") == transfers


@only(Cupy, Torch)
def test_the_array_interface_shares_memory_too(library):
    values = np.arange(1000, dtype=np.float32)
    theirs = library.upload(values)
    library.synchronize()  # PyTorch names no stream in this protocol
    assert address(tracefuse.to_device(InterfaceOnly(theirs))) == library.address(theirs)
    result = double(InterfaceOnly(theirs))
    taken = library.from_interface(InterfaceOnly(result))
    assert library.address(taken) == address(result)
    assert_same(library.download(taken), values + values)


@pytest.mark.parametrize("shape", [(), (1,), (0,), (0, 3)])
def test_single_numbers_and_empty_arrays(library, shape):
    values = np.full(shape, 3, np.float32)
    assert_same(library.download(double(library.upload(values))), values + values)


@only(Cupy, Torch)
@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "float64"])
@pytest.mark.parametrize("view", ["x[1:]", "x.ravel()[1:]", "x.ravel()[3::5]", "x[::2, 1:-1]", "x[:, 3]", "x.T"])
def test_views_are_read_in_place(library, dtype, view):
    values = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 1000, (67, 132)).astype(dtype)
    take = expression(view, "x")
    theirs = take(library.upload(values))
    assert address(tracefuse.to_device(theirs)) == library.address(theirs)
    assert_same(tracefuse.to_host(theirs), take(values))
    assert_same(tracefuse.to_host(double(theirs)), take(values + values))


@only(Cupy)
def test_reversed_and_broadcast_views(library):
    values = np.arange(1000, dtype=np.float32)
    theirs = library.upload(values)
    assert_same(tracefuse.to_host(double(theirs[::-1])), 2 * values[::-1])
    repeated = library.module.broadcast_to(theirs, (3, 1000))
    assert_same(tracefuse.to_host(double(repeated)), np.broadcast_to(2 * values, (3, 1000)))


@only(Torch)
def test_a_dtype_that_is_not_compiled_is_refused(library):
    with pytest.raises(tracefuse.UnsupportedError, match="dtype"):
        double(library.upload(np.ones(4, np.float32)).bfloat16())


@pytest.mark.parametrize(
    ("library", "offer"),
    [(Cupy, lambda x: x), (Cupy, InterfaceOnly), (Torch, lambda x: x)],
    indirect=["library"],
    ids=["Cupy", "Cupy-interface", "Torch"],
)
def test_a_call_waits_for_a_producer_on_another_stream(library, offer):
    stream = library.new_stream()
    for value in ROUNDS:
        with library.on(stream):
            library.delay()
            result = double(offer(library.full(value)))
        assert_all(tracefuse.to_host(result), 2 * value)


@only(Jax)
def test_a_call_waits_for_what_jax_has_queued(library):
    jax, steps = library.module, 20_000
    count_up = jax.jit(lambda x: jax.lax.fori_loop(0, steps, lambda _, total: total + 1, x))
    for value in ROUNDS:
        result = double(count_up(library.upload(np.full(LENGTH, value, np.float32))))
        assert_all(tracefuse.to_host(result), 2 * (value + steps))


@only(Cupy, Torch)
def test_a_consumer_on_another_stream_waits_for_the_call(library):
    stream, seen = library.new_stream(), library.full(0)
    for value in ROUNDS:
        argument = library.full(value)
        library.synchronize()
        library.delay()  # on the default stream, which ours runs behind
        result = double(tracefuse.to_device(argument))
        with library.on(stream):
            seen[:] = library.from_dlpack(result)
        library.synchronize()
        assert_all(library.download(seen), 2 * value)


@only(Cupy, Torch)
def test_an_argument_may_be_dropped_right_after_the_call(library):
    stream = library.new_stream()
    for value in ROUNDS:
        library.delay()  # holds our stream back, but not the new one
        with library.on(stream):
            result = double(library.full(value))
            # One of these would take the argument's memory, if that had been let go.
            successors = [library.full(-1) for _ in range(4)]
        assert_all(tracefuse.to_host(result), 2 * value)
        del successors


@only(Cupy, Torch)
def test_a_result_may_be_dropped_while_another_stream_has_yet_to_read_it(library):
    stream, seen, other = library.new_stream(), library.full(0), library.full(-1)
    for value in ROUNDS:
        result = double(tracefuse.to_device(library.full(value)))
        with library.on(stream):
            library.delay()
            seen[:] = library.from_dlpack(result)
        del result
        successors = [double(other) for _ in range(4)]
        library.synchronize()
        assert_all(library.download(seen), 2 * value)
        del successors
