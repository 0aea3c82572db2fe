import pickle

import numpy as np
import pytest
from cuda_tools import OfALibrary
from lazy_sources import SUPPORTS, Watched, outer
from oracle import assert_same, counting

import tracefuse
from tracefuse import get_duck_array, lazy

GRID = np.arange(6 * 7 * 8).reshape(6, 7, 8)


def draw_item(rng, size, kinds):
    kind = rng.choice(kinds)
    if kind == "integer":
        return int(rng.integers(-size - 1, size + 1)) if rng.random() < 0.1 else int(rng.integers(-size, max(size, 1)))
    if kind == "slice":
        bounds = [None if rng.random() < 0.5 else int(rng.integers(-size - 3, size + 3)) for _ in range(2)]
        return slice(*bounds, rng.choice([None, None, 1, 2, 3, -1, -2]))
    if kind == "mask":
        return rng.random(size) < 0.6
    shape = (rng.integers(5),) if kind == "vector" else [(3,), (3,), (1,), (2, 1), (2, 3), ()][rng.integers(6)]
    return rng.integers(-size, max(size, 1), shape)


def draw_step(rng, shape):
    """What to do to the lazy array, and to NumPy's."""
    mode = rng.choice(["basic", "basic", "numpy", "numpy", "outer", "vindex", "transpose", "mask"])
    if mode == "transpose":
        order = rng.permutation(len(shape)).tolist()
        return [lambda x: x.transpose(order)] * 2
    if mode == "mask" and shape:
        mask = rng.random(shape[: rng.integers(1, len(shape) + 1)]) < 0.5
        return [lambda x: x[mask]] * 2
    arrays = {"numpy": ["array"] * 3 + ["mask"], "vindex": ["array"] * 3, "outer": ["vector", "vector", "mask"]}
    key = [draw_item(rng, size, ["integer", "slice", "slice", "slice", *arrays.get(mode, [])]) for size in shape]
    if mode == "outer":
        return lambda x: x.oindex[tuple(key)], lambda x: outer(x, key)
    if mode == "vindex":
        first = [axis for axis, each in enumerate(key) if not isinstance(each, slice)]
        order = first + [axis for axis in range(len(shape)) if axis not in first]
        return lambda x: x.vindex[tuple(key)], lambda x: x.transpose(order)[tuple(key[axis] for axis in order)]
    if rng.random() < 0.4:
        start = rng.integers(len(key) + 1)
        key[start : rng.integers(start, len(key) + 1)] = [...]
    if rng.random() < 0.3:
        key.insert(rng.integers(len(key) + 1), None)
    return [lambda x: x[tuple(key)]] * 2


def draw_chain(seed, array, expected):
    rng = np.random.default_rng(seed)
    for _ in range(rng.integers(1, 5)):
        ours, theirs = draw_step(rng, expected.shape)
        try:
            expected = np.asarray(theirs(expected))
        except IndexError:
            with pytest.raises(IndexError):
                ours(array)
            continue
        if 0 in array.shape:  # NumPy checks no bounds there
            break
        array = ours(array)
        assert array.shape == expected.shape, seed
        yield array, expected


@pytest.mark.parametrize("support", SUPPORTS)
def test_chains_of_keys_equal_numpy_and_read_only_at_the_end(support):
    with_items = 0
    for seed in range(1500):
        source = Watched(GRID, support)
        for array, expected in list(draw_chain(seed, lazy(source), GRID))[-1:]:
            assert not source.keys
            assert_same(get_duck_array(array), expected)
            assert len(source.keys) == (expected.size > 0)
            with_items += expected.size > 1
    assert with_items > 500


@pytest.mark.parametrize("form", [np.copy, np.asfortranarray, lambda x: x.astype(">i4")])
@pytest.mark.parametrize("writer", ["save", "savez", "savez_compressed"])
def test_chains_of_keys_on_files(form, writer, tmp_path):
    stored = form(np.arange(9 * 40 * 300).reshape(9, 40, 300))
    with open(tmp_path / "file", "wb") as file:
        getattr(np, writer)(file, stored)
    whole = lazy(tmp_path / "file", None if writer == "save" else "arr_0")
    for seed in range(80):
        for array, expected in draw_chain(seed, whole, stored):
            assert_same(get_duck_array(array), expected)


def test_chains_of_keys_beneath_a_wrapper_and_in_a_program():
    double = tracefuse.jit(lambda x: x * 2, backend="reference")
    for seed in range(150):
        whole = lazy(Watched(GRID, SUPPORTS[seed % 4]), chunk_bytes=64).map(lambda x: x / 4)
        for array, expected in draw_chain(seed, whole, GRID / 4):
            assert_same(double(pickle.loads(pickle.dumps(array))), expected * 2)


def test_keys_that_are_easily_composed_wrongly():
    v = lazy(Watched(np.arange(10), "outer"))
    for bad in (lambda: v[2:5][[4]], lambda: v[-11], lambda: v[1, 2], lambda: v[1.5], lambda: v[[True]]):
        with pytest.raises(IndexError):
            bad()
    assert v[-20::-1].shape == v[2:5:-1].shape == (0,)
    assert_same(get_duck_array(v[-(10**30) : 10**30 : 10**30]), np.array([0]))


@pytest.mark.parametrize(("support", "items"), list(zip(SUPPORTS, [6 * 7, 6 * 3, 3 * 3, 3], strict=True)))
def test_a_source_reads_as_little_as_its_keys_allow(support, items):
    source = Watched(GRID, support)
    assert_same(get_duck_array(lazy(source)[[0, 5, 1], [6, 0, 1], 2]), GRID[[0, 5, 1], [6, 0, 1], 2])
    assert source.items == items


def test_a_cache_reads_once_and_a_write_leaves_the_source():
    source = Watched(GRID.copy())
    cached = lazy(source).map(np.negative).cached()[2]
    assert_same(get_duck_array(cached), -GRID[2])
    assert_same(get_duck_array(cached[::-1, 3]), -GRID[2, ::-1, 3])
    assert tracefuse.jit(np.sum)(cached) == -GRID[2].sum()
    assert (len(source.keys), source.items) == (1, 56)

    whole = lazy(source)
    earlier = whole[0]
    whole[0, 0] = -1
    assert (np.asarray(whole)[0, 0] == -1).all()
    assert_same(get_duck_array(earlier), GRID[0])
    assert_same(source.array, GRID)


def test_what_a_source_gives_is_checked():
    class Short(Watched):
        def read(self, key):
            return super().read(key)[:1]

    class Failing(Watched):
        def read(self, key):
            raise OSError("the disk is gone")

    with pytest.raises(ValueError, match=r"gave 1 \* 7 \* 8 \* int64 where it was asked for 6 \* 7"):
        get_duck_array(lazy(Short(GRID)))
    with pytest.raises(OSError, match="the disk is gone"):
        tracefuse.jit(np.sum)(lazy(Failing(GRID), chunk_bytes=500))
    with pytest.raises(ValueError, match="one number for each number"):
        lazy(GRID).map(np.cumsum)
    with pytest.raises(TypeError, match="shape, dtype and slicing"):
        lazy({})


class OnGpu:
    """Has only `shape`, `dtype` and slicing, and gives another library's arrays on the GPU."""

    def __init__(self, values):
        self.shape, self.dtype, self.values = values.shape, values.dtype, values

    def __getitem__(self, key):
        return OfALibrary(tracefuse.to_device(self.values[key]))


def test_a_device_source_never_comes_to_the_host(standin):
    stored = np.random.default_rng(0).integers(-50, 50, (40, 6, 9)).astype(np.int16)
    stored[::3, ::2] = -99

    def unpack(x):
        return np.where(x == -99, np.nan, x * np.float32(0.25) + np.float32(8))

    array = lazy(OnGpu(stored), chunk_bytes=300).map(unpack)[::-1, [4, 0, 1], 2:]
    downloads = standin.count("downloads")
    with counting() as added:
        total = tracefuse.jit(lambda x: np.nansum(x[5:] * 2, axis=(0, 2)), allow_transfers=False)(array)
        duck = get_duck_array(array[3])
    assert standin.count("downloads") == downloads
    assert added["kernel_launches"] == added["cuda_launches"] > 5
    assert type(duck) is OfALibrary

    expected = unpack(stored)[::-1, [4, 0, 1], 2:]
    assert_same(tracefuse.to_host(total), np.nansum(expected[5:] * 2, axis=(0, 2)))
    assert standin.count("downloads") == downloads + 1
    assert_same(tracefuse.to_numpy(array[3]), expected[3])
    with pytest.raises(TypeError, match="the host cannot read"):
        np.asarray(array)


def test_chains_of_keys_on_a_device(standin):
    for seed in range(120):
        for array, expected in draw_chain(seed, lazy(OnGpu(GRID)), GRID):
            downloads = standin.count("downloads")
            read = get_duck_array(array)
            assert standin.count("downloads") == downloads
            assert_same(tracefuse.to_numpy(read), expected)
