"""What the CUDA back end makes of a program: its kernels' resources, launches and waits, and each of its strategies."""

import math
import re

import awkward as ak
import cuda_tools
import dense
import numpy as np
import pytest
import ragged
from oracle import assert_same, compare_with_eager, counting, expression, run_python

import tracefuse

WORKLOADS = dense.WORKLOADS | ragged.WORKLOADS
RANDOM = np.random.default_rng(0)

needs_nvrtc = pytest.mark.skipif(bool(cuda_tools.NVRTC_MISSING), reason=str(cuda_tools.NVRTC_MISSING))


def workload(name, size):
    function, make, real = WORKLOADS[name]
    return function, make(np.random.default_rng(0), size, real)


def ptx(function, *types, **options):
    return tracefuse.compile(tracefuse.trace(function, *types), "cuda", **options).dump("ptx")


def integers(*shape, dtype="float32"):
    return RANDOM.integers(-50, 50, shape).astype(dtype)


@needs_nvrtc
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", WORKLOADS)
def test_no_kernel_of_a_workload_spills(name, arch):
    function, args = workload(name, 0.001)
    graphs = [tracefuse.trace(function, *args)]
    if name == "nearest_centre":  # as it is specialised for large arguments
        graphs.append(tracefuse.trace(function, "n * 8 * float32", "k * 8 * float32"))
    for graph in graphs:
        source = tracefuse.compile(graph, "cuda").dump("cuda")
        # Long rows get a whole thread block for each group.
        for form in {source, re.sub(r"(pipeline\d+_kernel : Group<)32", r"\g<1>256", source)}:
            cubin, log = cuda_tools.compile_cuda(form, arch, ["--fmad=false", "--minimal", "--ptxas-options=-v"])
            spills = re.findall(r"(\d+) bytes spill (?:stores|loads)", log)
            assert cubin.startswith(b"\x7fELF")
            assert len(spills) >= 2 * source.count("__global__")
            assert set(spills) == {"0"}


@pytest.mark.parametrize("name", ["polynomial", "haversine", "softmax"])
def test_row_wise_work_is_one_launch_and_no_wait(only_gpu, name):
    function, args = workload(name, 0.001)
    args = tracefuse.to_device(args)
    with counting() as work:
        tracefuse.jit(function)(*args)
    assert (work["cuda_launches"], work["host_waits"], work["transfers"]) == (1, 0, 0)


@pytest.mark.parametrize("on_device", [True, False])
@pytest.mark.parametrize("size", [0, 0.001, 0.02])
def test_pair_masses_waits_for_two_sizes_at_any_length(standin, size, on_device):
    function, (muons,) = workload("pair_masses", size)
    compiled = tracefuse.jit(function, backend="cuda")
    muons = tracefuse.to_device(muons) if on_device else muons
    tracefuse.cuda.synchronize()
    before = {name: standin.count(name) for name in ("launches", "waits", "downloads")}
    compiled(muons)
    added = {name: standin.count(name) - count for name, count in before.items()}
    # For the host, the offsets and the masses are copied too.
    assert added == {"launches": 3, "waits": 2, "downloads": 2 if on_device else 4}


def test_a_size_that_nothing_needs_is_not_waited_for(only_gpu):
    x = integers(3000)
    on_gpu = tracefuse.to_device(x)
    with counting() as work:
        total = tracefuse.jit(lambda x: x[x > 0].sum())(on_gpu)
    assert work["host_waits"] == 0
    assert_same(tracefuse.to_host(total), x[x > 0].sum())


@needs_nvrtc
def test_accesses_are_16_bytes_wide_and_nothing_is_contracted_unasked():
    code = ptx(dense.polynomial, *["n * float32"] * 3)
    assert code.count("ld.global.nc.v4") == 3
    assert code.count("st.global.v4") == 1
    # ptxas fuses a multiplication and an addition that name no rounding.
    assert not re.search(r"\b(fma\.rn|mul|add)\.f32", code)
    assert "fma.rn.f32" in ptx(dense.polynomial, *["n * float32"] * 3, fast_math=True)


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "float64"])
def test_slices_that_start_anywhere(only_gpu, dtype):
    function = expression("[x[i : i + 300] * x[j : j + 300] for i, j in [(0, 0), (1, 0), (2, 3), (4, 7)]]", "x")
    compare_with_eager(function, [integers(310, dtype=dtype)], "cuda")


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("x.T", (70, 45)),
        ("x.T * 2 + y", (33, 200)),
        ("x.T + x.T[::-1] - (x > 0).T * y", (64, 64)),
        ("x.transpose(0, 2, 1) + 1", (3, 40, 50)),
        ("x.T + y", (40, 3, 50)),
        ("(x.T + y, (x.T + y).max(1))", (90, 40)),
    ],
)
def test_transposes_go_through_tiles(only_gpu, text, shape):
    function = expression(text, "x", "y")
    x = integers(*shape)
    compare_with_eager(function, [x, x.T.astype("int8", order="C")], "cuda")
    if "max" not in text:
        assert " once {" in tracefuse.compile(tracefuse.trace(function, x, x.T), "cuda").dump("loops")


@pytest.mark.parametrize("shape", [(20, 5003), (19, 14_000), (3000, 20), (40, 2, 300)])
def test_few_wide_rows_and_many_narrow_ones(only_gpu, shape):
    function = expression("(x.sum(0), x.argmax(-1), x.min(), x - x[0])", "x")
    compare_with_eager(function, [integers(*shape)], "cuda")
    # What a row keeps between its stages fits in shared memory, or does not.
    compare_with_eager(expression("(e := x / 4 / 3) / e.max(-1, keepdims=True)", "x"), [integers(*shape)], "cuda")


def test_compaction_over_many_blocks(only_gpu):
    x = integers(150_000, dtype="int32")
    compare_with_eager(expression("(y := x[x > 0], y[y % 3 == 0], x[x > 100], x[x > -100])", "x"), [x], "cuda")


def test_a_filter_leaves_no_room_for_the_rows_that_fail_it(standin, only_gpu):
    x = np.arange(300_000.0)
    on_gpu = tracefuse.to_device(x)
    before = standin.count("live_bytes")
    results = tracefuse.jit(lambda x: (x[x < 3], x[x < 2][:, None] + x[:5000]))(on_gpu)
    assert standin.count("live_bytes") - before == 8 * (3 + 2 * 5000)
    assert_same(tracefuse.to_host(results), (x[:3], x[:2, None] + x[:5000]))


@pytest.mark.parametrize("name", ["sum", "min", "argmin", "argmax"])
def test_lists_around_the_length_of_a_piece(only_gpu, name):
    counts = [4096, 3, 4093, 0, 12, 13, 8193, 4095, 13_000, 9000]
    values = integers(sum(counts))
    values[[5000, -9000, -20_000]] = 1 if name == "sum" else np.nan
    compare_with_eager(lambda x: getattr(ak, name)(x, axis=1), [ak.unflatten(values, counts)], "cuda")


@pytest.mark.parametrize(("n", "replacement"), [(2, False), (2, True), (3, True), (5, False), (12, False)])
def test_combinations_are_found_from_their_positions(only_gpu, n, replacement):
    counts = np.array([0, 14, 1, 0, 5, 12, 2, 0])
    lists = ak.unflatten(np.arange(counts.sum()), counts)
    compare_with_eager(lambda x: ak.combinations(x, n, replacement=replacement), [lists], "cuda")


def bytes_allocated(standin, function, arguments):
    limit = tracefuse.cuda.set_pool_limit(0)
    before = standin.count("live_bytes")
    # The pool then keeps all that the call ever allocated.
    tracefuse.cuda.set_pool_limit(1 << 30)
    compare_with_eager(function, arguments, "cuda")
    allocated = standin.count("live_bytes") - before
    tracefuse.cuda.set_pool_limit(limit)
    return allocated


def test_combinations_that_are_reduced_are_never_stored(standin):
    def nearest(x):
        a, b = ak.unzip(ak.combinations(x, 2))
        gap = np.sqrt(abs(a - b) + 1)
        return ak.argmin(gap, axis=1), ak.max(gap, axis=1), ak.sum(a < b)

    lists = ak.unflatten(integers(410, dtype="float64"), [4, 400, 0, 6])
    assert bytes_allocated(standin, nearest, [lists]) < math.comb(400, 2) / 4


def test_a_filter_beside_a_wide_histogram_has_few_copies_of_the_bins(standin):
    function = expression("(x[x < 0.5], np.histogram(x, 2**18, (0, 1)))", "x")
    assert bytes_allocated(standin, function, [np.random.default_rng(0).random(200_001)]) < 100e6


def test_more_arguments_than_a_launch_holds(only_gpu):
    scalars = [float(each) for each in range(490)]
    compare_with_eager(lambda x, s: x + sum(s), [integers(5), scalars], "cuda")


def test_sums_have_the_same_bits_in_any_order_of_blocks(standin):
    code = """if True:
        import numpy as np, tracefuse
        x = np.random.default_rng(0).lognormal(0, 8, (3001, 37))
        sums = tracefuse.jit(lambda x: (x.sum(), x.sum(0), x[x > 1].sum()), backend="cuda")(x)
        print("bits", *(each.tobytes().hex() for each in sums))"""
    outputs = {run_python(code, STANDIN_SEED=seed) for seed in "123"}
    assert len(outputs) == 1
    assert outputs.pop().startswith("bits")
