import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracle import counting, data

import tracefuse
from tracefuse import jit


def make(seed=0):
    rng = np.random.default_rng(seed)
    coords = {
        "time": np.arange("2020-01-29", "2020-02-04", dtype="datetime64[D]").astype("datetime64[ns]"),
        "lat": ("lat", [-30.0, 0.0, 30.0, 60.0], {"units": "degrees_north"}),
        "station": ["a", "b", "c"],
        "height": ("station", [2, 10, 100]),
    }
    u, v = rng.integers(-20, 20, (2, 6, 4, 3)) / 4
    u[1, 2] = np.nan
    dims = "time", "lat", "station"
    variables = {"u": (dims, u, {"units": "m/s"}), "v": (dims, v.astype(np.float32)), "note": ("station", list("xyz"))}
    return xr.Dataset(variables, coords, {"title": "wind", "range": np.array([1, 2])})


def assert_alike(got, expected):
    assert type(got) is type(expected)
    xr.testing.assert_allclose(got, expected, rtol=1e-6)
    xr.testing.assert_identical(got.isnull(keep_attrs=True), expected.isnull(keep_attrs=True))
    assert (got.dtype == expected.dtype) if isinstance(got, xr.DataArray) else (got.dtypes == expected.dtypes)


FUNCTIONS = """
d
d.u
np.hypot(d.u, d.v).rename("speed").assign_attrs(units="m/s")
d.assign(speed=np.sqrt(d.u**2 + d.v**2))
d.u.mean("time")
d[["u", "v"]].sum("lat")
d.u.std(["time", "station"]), d.v.max(), d.u.count("lat"), d.u.min("time", keep_attrs=True)
d.u - d.u.mean("time")
d.u.isel(time=0) * d.v.isel(lat=1).transpose()
d.u.sel(lat=30, station=["c", "a"], time=slice("2020-01-30", "2020-02-01"))
d.u.isel(lat=slice(1, None)) + d.v.isel(lat=slice(None, 3))
d.u * np.cos(np.deg2rad(d.lat)) + d.height
d.u.where(d.v > 0), d.u.fillna(0).clip(-1, 1), xr.where(d.u > 0, d.u, d.v)
d.u.weighted(np.cos(np.deg2rad(d.lat))).mean("lat")
d.v.diff("time"), d.v.cumsum("lat"), d.v.shift(time=1), d.v.roll(lat=1)
d.v.astype(int).argmax("lat")
xr.concat([d.u, d.v], "component")
d.v.stack(place=["lat", "station"]) + 1
d.v.assign_coords(first=d.u.isel(time=0, drop=True))
d.v.groupby("time.month").mean()
d.v.coarsen(time=2).mean(), d.v.rolling(time=3).sum()
xr.dot(d.v, d.v, dim="time")
xr.apply_ufunc(np.arctan2, d.u, d.v)
d.v.copy(data=d.u.data * 2)
"""


@pytest.mark.parametrize("text", FUNCTIONS.strip().splitlines())
def test_xarrays_own_rules_hold(text):
    function = eval(f"lambda d: [{text}]", {"np": np, "xr": xr})
    compiled = jit(function)
    for seed in range(2):
        with counting() as added:
            results = compiled(make(seed))
        assert added["traces"] == 1 - seed
        for got, expected in zip(results, function(make(seed)), strict=True):
            assert_alike(got, expected)


WITH_NUMBERS = """
d.u.isel(time=k), d.v[k], d.u.sel(lat=30 * k), d.u.shift(time=k, fill_value=c)
d.u.assign_coords(cut=c), d.assign(cut=c, bins=((), k)), xr.DataArray(c) * d.v, xr.full_like(d.v, c)
d.u.assign_attrs(cut=c, range=(0, k)).rename(k), d.assign_attrs(cut=c).assign(w=d.v.assign_attrs(order=k))
d.v.groupby_bins("lat", k).mean()
"""


@pytest.mark.parametrize("text", WITH_NUMBERS.strip().splitlines())
def test_xarray_takes_python_numbers_as_numbers(text):
    function = eval(f"lambda d, c, k: [{text}]", {"xr": xr})
    compiled = jit(function)
    for c, k in [(0.5, 1), (-2.0, 2)]:
        for got, expected in zip(compiled(make(), c, k), function(make(), c, k), strict=True):
            assert_alike(got, expected)
            assert repr(got.attrs) == repr(expected.attrs)


def test_numbers_in_arithmetic_need_no_new_trace():
    compiled = jit(lambda x, c: x.where(x > c).clip(max=c + 2) * c)
    compiled(make().u, 0.5)
    with counting() as added:
        assert_alike(compiled(make().u, 1.5), compiled.__wrapped__(make().u, 1.5))
    assert added["traces"] == 0


def test_other_labels_trace_again_and_results_own_theirs():
    pick = jit(lambda x: x.sel(lat=0) * x.attrs.get("scale", 1))
    first = make().u
    pick(first).height[0] = -1
    assert_alike(pick(first), first.sel(lat=0))
    assert_alike(
        pick(first.assign_coords(lat=[0, 1, 2, 3]).assign_attrs(scale=2)),
        pick.__wrapped__(first.assign_coords(lat=[0, 1, 2, 3]).assign_attrs(scale=2)),
    )


def test_a_pickled_program_keeps_the_labels():
    def function(d):
        return d.assign(w=d.u * d.v).isel(lat=1)

    program = pickle.loads(pickle.dumps(tracefuse.compile(tracefuse.trace(function, make()))))
    assert_alike(program(make(1)), function(make(1)))
    with pytest.raises(ValueError, match="must have the labels"):
        program(make().assign_coords(lat=[1, 2, 3, 4]))


def test_numbers_are_written_in_place_and_labels_are_not():
    def shift(x):
        x += 1

    def add(d):
        d["w"] = d.u + 1

    d = make()
    jit(shift)(d.v)
    assert_alike(d.v, make().v + 1)
    with pytest.raises(tracefuse.UnsupportedError, match="changing the variables"):
        jit(add)(d)
    with pytest.raises(tracefuse.UnsupportedError, match=r"write `\.data`"):
        jit(lambda x: x.values)(d.u)


def test_a_captured_array_is_followed():
    d, weights = make(), xr.DataArray([1.0, 2.0, 3.0], dims="station")
    weigh = jit(lambda x: x * weights)
    weigh(d.u)
    weights[1] = 10
    assert_alike(weigh(d.u), d.u * weights)


def test_a_lazily_opened_dataset_reads_one_level():
    def speed(d):
        return np.hypot(d.u, d.v).sel(level=500).isel(month=0)

    with xr.open_dataset(data("eraint_uvz.nc")) as opened, counting() as added:
        got = jit(speed)(opened)
        assert_alike(got, speed(opened))
    assert added["bytes_read"] == 2 * 241 * 480 * 8


def test_the_mean_temperature():
    with xr.open_dataset(data("oisst_reduced.nc")) as opened:
        assert_alike(jit(lambda d: d.sst.mean(["lat", "lon"]))(opened), opened.sst.mean(["lat", "lon"]))


@pytest.mark.parametrize("chunks", [None, {"time": 2}])
def test_compiled_functions_work_in_apply_ufunc(chunks):
    d = make()[["u", "v"]]
    given = d if chunks is None else d.chunk(chunks)
    norm = jit(lambda a, b: np.sqrt((a * b) ** 2).sum(axis=-1))
    got = xr.apply_ufunc(
        norm, given.u, given.v, input_core_dims=[["lat"]] * 2, dask="parallelized", output_dtypes=[float]
    )
    assert_alike(
        got.compute(),
        abs(d.u * d.v).sum("lat", skipna=False).drop_attrs(deep=False).rename(got.name).assign_attrs(got.attrs),
    )


def test_dask_backed_variables_stay_so():
    def anomaly(d):
        return d.u - d.u.mean("time")

    got = jit(anomaly)(make().chunk(time=2))
    assert got.chunks[0] == (2, 2, 2)
    assert_alike(got.compute(), anomaly(make()))


def test_labels_that_numpys_values_do_not_show():
    def by_hour(x):
        return x * x.indexes["t"].hour.values

    compiled, times = jit(by_hour), pd.date_range("2020", periods=2, freq="h", tz="UTC")
    for zone in ("UTC", "Asia/Tokyo"):
        x = xr.DataArray([1.0, 2.0], {"t": times.tz_convert(zone), "name": ("t", ["a", "b"])}, "t")
        for each in (x, x.set_xindex("name")):
            got = compiled(each)
            assert_alike(got, by_hour(each))
            assert (got.t.dtype, list(got.xindexes)) == (each.t.dtype, list(each.xindexes))
    program = pickle.loads(pickle.dumps(tracefuse.compile(tracefuse.trace(by_hour, x))))
    with pytest.raises(ValueError, match="cannot be restored from IR text"):
        program(x)


def test_large_coordinates_stay_out_of_the_text():
    def weigh(x):
        return x.weighted(x.area).mean("b"), x + 1

    x = xr.DataArray(np.ones((400, 400)), {"area": (("a", "b"), np.arange(160_000.0).reshape(400, 400))}, ("a", "b"))
    assert len(str(tracefuse.trace(lambda x: x + 1, x))) < 5000
    for got, expected in zip(jit(weigh)(x.chunk(a=100)), weigh(x), strict=True):
        assert_alike(got.compute(), expected)


def test_a_selection_of_one_number_is_a_view():
    def double(array):
        point = array.isel(y=1)
        point *= 2

    jit(double)(array := xr.DataArray(np.arange(3.0), dims="y"))
    assert array.values.tolist() == [0, 2, 2]


@pytest.mark.parametrize("partial", [False, True])
@pytest.mark.parametrize(
    "key", [(slice(None), [0, 1], [1, 2]), (0, slice(None), [2, 0]), ([True, False], 1, slice(None, None, -2))]
)
def test_an_assignment_takes_each_list_along_its_own_dimension(key, partial):
    def scale(array):
        array[key] = array[key] * 10 + 1

    ours, theirs = (xr.DataArray(np.arange(12.0).reshape(2, 2, 3), dims=["t", "y", "x"]) for _ in range(2))
    jit(scale, partial=partial)(ours)
    scale(theirs)
    xr.testing.assert_identical(ours, theirs)


@pytest.mark.parametrize("peak", [lambda array: array.max(), lambda array: array.max().data])
def test_a_traced_attribute_is_refused(peak):
    with pytest.raises(tracefuse.UnsupportedError, match="a traced value among xarray's attributes"):
        jit(lambda array: array.assign_attrs(peak=peak(array)))(xr.DataArray(np.ones(2)))
