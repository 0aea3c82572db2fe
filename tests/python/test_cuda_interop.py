"""DLPack and the CUDA Array Interface, with another library played on the stand-in, which catches a missing wait."""

import ctypes
import gc
import weakref

import numpy as np
import pytest
from cuda_tools import OfALibrary
from oracle import assert_same, counting

import tracefuse

X = np.arange(24, dtype=np.float32).reshape(4, 6)
double = tracefuse.jit(lambda x: x * 2)
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Tensor(ctypes.Structure):
    """The start of DLPack's DLTensor."""

    _fields_ = (("data", ctypes.c_uint64), ("device", ctypes.c_int32 * 2), ("ndim", ctypes.c_int32))


def tensor_in(capsule):
    return Tensor.from_address(capsule_pointer(capsule, b"dltensor"))


class Foreign:
    """Its values are still on their way, on a stream that nothing is ordered with. `view` picks some of them."""

    def __init__(self, driver, values, view):
        self.driver, self.view = driver, view(values)
        self.stream, self.start = driver.create_stream(), driver.allocate(values.nbytes)
        self.address = self.start + self.view.ctypes.data - values.ctypes.data
        driver.upload(self.start, values, self.stream)


class ByInterface(Foreign):
    @property
    def __cuda_array_interface__(self):
        return self.view.__array_interface__ | {"data": (self.address, False), "stream": self.stream, "version": 3}


class ByDLPack(Foreign):
    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream):
        event = self.driver.create("cuEventCreate", 0)
        self.driver.call("cuEventRecord", event, self.stream)
        self.driver.call("cuStreamWaitEvent", stream, event, 0)
        self.driver.call("cuEventDestroy_v2", event)
        capsule = self.view.__dlpack__()
        tensor = tensor_in(capsule)
        tensor.data, tensor.device[0] = self.address, 2
        return capsule


@pytest.fixture
def driver(standin):
    with standin.context():
        yield standin


@pytest.mark.parametrize("protocol", [ByInterface, ByDLPack])
@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T, lambda x: x[1:, ::-2], lambda x: x.ravel()[1:]])
@pytest.mark.parametrize("dtype", ["bool", "uint16", "float32"])
def test_arrays_come_in_with_no_copy_after_their_producers_work(driver, protocol, view, dtype):
    values = X.astype(dtype)
    with counting() as work:
        result = double(protocol(driver, values, view))
    assert (work["transfers"], work["host_waits"]) == (0, 0)
    assert_same(tracefuse.to_host(result), view(values) * 2)
    assert_same(tracefuse.to_host(protocol(driver, values, view)), view(values))


@pytest.mark.parametrize("protocol", [ByInterface, ByDLPack])
def test_a_borrowed_array_lives_until_the_kernel_ends(driver, protocol):
    foreign = protocol(driver, X.copy(), np.ravel)
    lent = weakref.ref(foreign.view)
    result = double(foreign)
    del foreign
    gc.collect()
    assert lent() is not None
    assert_same(tracefuse.to_host(result), X.ravel() * 2)
    assert lent() is None


def test_the_producers_next_write_comes_after_our_read(driver):
    foreign = ByInterface(driver, X, np.asarray)
    result = double(foreign)
    driver.upload(foreign.start, X * 0, foreign.stream)
    driver.synchronize(foreign.stream)
    assert_same(tracefuse.to_host(result), X * 2)


def test_a_kept_view_waits_for_its_producer_each_time(driver):
    foreign = ByInterface(driver, X, np.asarray)
    view = tracefuse.to_device(foreign)
    for factor in (3, 5):
        driver.upload(foreign.start, X * factor, foreign.stream)
        assert_same(tracefuse.to_host(double(view) if factor == 3 else view), X * (6 if factor == 3 else 5))


def test_memory_that_the_interface_lent_is_not_reused_before_it_is_read(driver):
    stream, copy = driver.create_stream(), driver.allocate(X.nbytes)
    zeros = tracefuse.to_device(X * 0)
    result = double(tracefuse.to_device(X))
    interface = result.__cuda_array_interface__
    driver.synchronize(interface["stream"])
    driver.call("cuMemcpyDtoDAsync_v2", copy, interface["data"][0], X.nbytes, stream)
    del result
    successors = [double(zeros) for _ in range(3)]
    tracefuse.to_host(successors)
    assert_same(driver.download(copy, X.shape, X.dtype, stream), X * 2)


@pytest.mark.parametrize("is_legacy", [True, False])
def test_a_dlpack_consumer_reads_after_our_work_and_keeps_the_memory(driver, is_legacy):
    stream = None if is_legacy else driver.create_stream()
    result = double(tracefuse.to_device(X))
    address = result.__cuda_array_interface__["data"][0]
    with counting() as work:
        capsule = result.__dlpack__(stream=stream)
    assert (work["transfers"], work["host_waits"], result.__dlpack_device__()) == (0, 0, (2, 0))
    del result
    other = double(tracefuse.to_device(X * 0))
    tensor = tensor_in(capsule)
    assert (tensor.data, list(tensor.device), tensor.ndim) == (address, [2, 0], 2)
    assert_same(driver.download(address, X.shape, X.dtype, stream or 0), X * 2)
    assert other.__cuda_array_interface__["data"][0] != address


def test_the_interface_names_the_stream_to_wait_for(driver):
    result = double(tracefuse.to_device(X))
    interface = result.__cuda_array_interface__
    assert (interface["shape"], interface["typestr"], interface["strides"]) == ((4, 6), "<f4", None)
    driver.synchronize(interface["stream"])
    assert_same(driver.download(interface["data"][0], X.shape, X.dtype, driver.create_stream()), X * 2)
    assert "dltensor_versioned" in repr(result.__dlpack__(max_version=(1, 0)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"stream": 0}, "0 is not a stream"),
        ({"mask": object()}, "has a mask"),
        ({"typestr": "<M8[s]"}, "dtype datetime64"),
        ({"typestr": ">f4"}, "dtype >f4"),
        ({"strides": (24, 3)}, "multiples of their size"),
        ({"strides": (24,)}, "one stride for each axis"),
        ({"data": (X.ctypes.data, False)}, "not an address in a GPU's memory"),
    ],
)
def test_a_bad_interface_is_refused_with_the_cause(driver, change, cause):
    class Bad:
        __cuda_array_interface__ = ByInterface(driver, X, np.asarray).__cuda_array_interface__ | change

    with pytest.raises((TypeError, ValueError), match=cause):
        double(Bad())


def test_results_are_of_the_callers_kind_where_it_has_an_array(driver):
    theirs = OfALibrary(tracefuse.to_device(X, "cuda:1"))
    with counting() as added:
        result = double(theirs)
    assert (type(result), result.__dlpack_device__(), added["transfers"]) == (OfALibrary, (2, 1), 0)
    assert tensor_in(result.capsule).data == result.array.__cuda_array_interface__["data"][0]
    assert_same(tracefuse.to_host(result), X * 2)
    assert_same(tracefuse.jit(lambda x: tracefuse.to_host(x) + 1)(theirs), X + 1)


def test_a_later_major_version_of_dlpack_is_refused(driver):
    class Later(OfALibrary):
        def __dlpack__(self, **options):
            capsule = super().__dlpack__(**options)
            ctypes.c_uint32.from_address(capsule_pointer(capsule, b"dltensor_versioned")).value = 2
            return capsule

    with pytest.raises(tracefuse.UnsupportedError, match="version 2 of DLPack"):
        double(Later(tracefuse.to_device(X)))


def test_an_empty_array_goes_out_with_a_null_pointer(driver):
    capsule = double(tracefuse.to_device(X[:0])).__dlpack__()
    assert tensor_in(capsule).data == 0
