"""JAX, PyTorch and other libraries' arrays on the host. Those on a GPU are in test_cuda_interop.py."""

import types

import array_api_strict
import awkward as ak
import numpy as np
import pytest
from cuda_tools import STANDIN_MISSING
from oracle import assert_same, counting, run_python

import tracefuse
from tracefuse import jit

X = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.fixture
def torch():
    if not STANDIN_MISSING:
        pytest.skip("PyTorch cannot be imported beside the stand-in's cuBLAS; run this file without it")
    return pytest.importorskip("torch")


@pytest.fixture
def jnp():
    return pytest.importorskip("jax.numpy")


@pytest.fixture(params=["torch", "jnp", "array_api_strict"])
def xp(request):
    return array_api_strict if request.param == "array_api_strict" else request.getfixturevalue(request.param)


def address(array):
    return np.from_dlpack(array).ctypes.data


def assert_theirs(got, example, expected):
    assert type(got) is type(example)
    assert got.device == example.device
    assert_same(np.from_dlpack(got), expected)


class Bare:
    """DLPack and nothing else."""

    def __init__(self, values, device=(1, 0)):
        self.__dlpack__, self.device = values.__dlpack__, device

    def __dlpack__(self):
        raise AssertionError

    def __dlpack_device__(self):
        return self.device


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize("dtype", ["bool", "int8", "int32", "float32", "complex64"])
def test_results_are_of_the_callers_kind(xp, dtype, partial):
    def function(x, y):
        return {"both": np.where(y > 3, x, x[::-1]), "one": x[1, 1], "view": x.T[::-1], "none": x[:0], "rows": len(x)}

    values = X.astype(dtype)
    x = xp.asarray(values)
    got, expected = jit(function, partial=partial)(x, X), function(values, X)
    assert got.pop("rows") == 3
    for name, result in got.items():
        assert_theirs(result, x, expected[name])


def test_no_copy_is_made_either_way(xp):
    seen = []
    peek = tracefuse.custom_op(lambda x: x)(lambda x: seen.append(x.ctypes.data) or x)
    x = xp.asarray(X)
    same, plain, result = jit(lambda x, y: (x, y, peek(x) + 1))(x, X)
    assert same is x
    assert plain is X
    assert seen == [address(x)]

    ours = jit(lambda x: x + 1)(X)
    assert address(tracefuse._callers.Callers({0: (X, x)}).convert(ours)) == ours.ctypes.data
    del x, same
    assert_same(np.from_dlpack(result), X + 1)


def test_one_trace_serves_every_kind_and_a_bare_program_too(xp):
    compiled, x = jit(lambda x: x * 2), xp.asarray(X)
    assert type(compiled(X)) is np.ndarray
    with counting() as added:
        assert_theirs(compiled(x), x, X * 2)
    assert added["traces"] == added["kernel_compiles"] == added["disk_cache_hits"] == 0
    assert_theirs(tracefuse.compile(tracefuse.trace(compiled, x))(x), x, X * 2)
    assert tracefuse.verify(compiled, x)


def test_array_api_code(xp):
    def function(x):
        namespace = x.__array_namespace__()
        return namespace.sum(namespace.abs(x - 5), axis=0)

    assert_theirs(jit(function)(x := xp.asarray(X)), x, function(X))


def test_a_result_is_on_the_callers_device():
    x = array_api_strict.asarray(X, device=array_api_strict.Device("device1"))
    assert jit(np.negative)(x).device == x.device


def test_a_tensor_is_written_in_place_and_a_jax_array_never(torch, jnp):
    def double(x):
        x[1:] *= 2
        return x

    tensor = torch.asarray(X.copy())
    view = tensor.T[::2]
    assert jit(double)(view) is view
    expected = X.copy()
    double(expected.T[::2])
    assert_same(tensor.numpy(), expected)
    with pytest.raises(ValueError, match="writes its argument x, which is read-only"):
        jit(double)(jnp.asarray(X))


def test_pytorch_learns_of_a_write(torch):
    weights, x = torch.ones(3, requires_grad=True), torch.ones(3)
    for write in (lambda: jit(lambda y: y.fill(2))(x), jit(lambda: x.fill(3)), jit(lambda: x.fill(4), partial=True)):
        total = (weights * x).sum()
        write()
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            total.backward()


def test_jax_never_wraps_an_integer_result(jnp):
    assert_same(np.from_dlpack(jit(np.sum)(jnp.ones(4, "int32"))), np.int32(4))
    with pytest.raises(OverflowError, match="int64 does not fit the int32"):
        jit(np.sum)(jnp.full(4, 2**30))


def test_state_and_captured_tensors_stay_current(torch):
    weights, state = torch.ones(4), types.SimpleNamespace(total=torch.zeros(4))

    @jit
    def step(state, x):
        state.total = state.total + x * weights

    step(state, X[0])
    weights += 1
    step(state, X[0])
    weights.data = torch.full((4,), 10.0)
    step(state, X[0])
    assert_theirs(state.total, weights, X[0] * 13)


def test_awkward_results_stay_awkward(torch):
    lists, weights = ak.Array([[1.0, 2.0], []]), torch.tensor([2.0, 3.0])
    assert_same(jit(lambda x, w: x * w)(lists, weights), lists * weights.numpy())


def test_two_libraries_in_one_call_are_refused(torch, jnp):
    with pytest.raises(ValueError, match=r"belong to torch \(torch:Tensor\) and jax"):
        jit(np.add)(torch.ones(2), jnp.ones(2))
    with pytest.raises(ValueError, match="no one kind"):
        jit(np.add)(Bare(X), array_api_strict.asarray(X))


def test_their_nplikes(torch, jnp):
    arrays = torch.nn.Parameter(torch.ones(1)), jnp.ones(1), array_api_strict.ones(1), Bare(X)
    assert [tracefuse.nplike_of(each).name for each in arrays] == ["torch", "jax", "dlpack", "dlpack"]
    assert [each.name for each in tracefuse.backend_of(arrays[1])] == ["jax", "cpu"]


def test_a_library_has_its_own_version_of_an_op(torch):
    op = tracefuse.custom_op(lambda x: x)(lambda x: x[::-1])
    op.implement("torch")(lambda x: torch.flip(x, [0]) + 100)
    for call in op, jit(op):
        assert_same(call(X), X[::-1])
        assert_theirs(call(x := torch.asarray(X)), x, X[::-1] + 100)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda torch: torch.ones(2, requires_grad=True), "detach"),
        (lambda torch: torch.ones(2, dtype=torch.bfloat16), "Tensor of torch.bfloat16 cannot be viewed"),
        (lambda torch: torch.tensor([1j]).conj(), "conjugate"),
        (lambda torch: torch.tensor([1j]).conj().imag, "resolve_neg"),
        (lambda torch: torch.ones(2).to_sparse(), "layout"),
        (lambda torch: torch.ones(2, device="meta"), "meta"),
        (lambda torch: Bare(X, (10, 0)), "neither the host nor a CUDA GPU"),
    ],
)
def test_what_cannot_be_viewed_is_refused_with_the_cause(torch, make, cause):
    with pytest.raises(tracefuse.UnsupportedError, match=cause):
        jit(np.negative)(make(torch))


def test_an_array_with_no_way_back_gives_numpys():
    assert_same(jit(np.negative)(Bare(X)), -X)


def test_importing_and_using_tracefuse_imports_no_other_array_library():
    code = """
import sys, numpy, tracefuse
tracefuse.jit(numpy.exp)(numpy.ones(3)), tracefuse.backend_of(numpy.ones(3), object())
print(sorted({"jax", "torch", "cupy", "awkward", "scipy"} & sys.modules.keys()))
"""
    assert run_python(code) == "[]\n"


@pytest.mark.parametrize("order", ["tracefuse, numba, jax, torch", "torch, jax, numba, tracefuse"])
def test_round_trips_beside_the_llvms_of_numba_and_jax(torch, jnp, order):
    pytest.importorskip("numba")
    code = f"""
import {order}
import numpy as np

x = np.linspace(0, 1, 1000, dtype="f4")
def compile_with(name, power):
    function = lambda x: np.sqrt(x**power + 1)
    if name == "numba":
        np.testing.assert_allclose(numba.njit(function)(x), function(x), 1e-6)
    elif name == "jax":
        np.testing.assert_allclose(jax.jit(lambda x: (x**power + 1) ** 0.5)(x), function(x), 1e-6)
    elif name == "tracefuse":
        for theirs in jax.numpy.asarray(x), torch.asarray(x):
            result = tracefuse.jit(function)(theirs)
            assert type(result) is type(theirs)
            np.testing.assert_allclose(np.from_dlpack(result + 0), function(x), 1e-6)

for power in 2, 3:
    for name in {order!r}.split(", "):
        compile_with(name, power)
print("passed")
"""
    assert run_python(code, JAX_PLATFORMS="cpu").startswith("passed\n")


def test_a_write_to_what_exports_a_copy_is_refused():
    class Copying(Bare):
        def __dlpack__(self, **options):
            return X.copy().__dlpack__(**options)

        def __init__(self):
            self.device = (1, 0)

    assert_same(jit(np.negative)(Copying()), -X)
    with pytest.raises(ValueError, match="writes its argument x, which gives only a copy through DLPack"):
        jit(lambda x: x.fill(0))(Copying())
