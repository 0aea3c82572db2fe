import pickle
import shutil
import threading

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr
from oracle import assert_same, counting, data

from tracefuse import get_duck_array, jit, lazy

GRID = np.arange(12 * 5 * 7, dtype=np.float32).reshape(12, 5, 7)


def test_the_wind_speed_reads_one_level(backend):
    wind = lazy(data("eraint_uvz.nc"))
    with counting() as added:
        got = jit(lambda d: np.sqrt(d["u"] ** 2 + d["v"] ** 2)[0, 1], backend=backend)(wind)
    with xr.open_dataset(data("eraint_uvz.nc")) as theirs:
        assert_same(got, np.sqrt(theirs.u**2 + theirs.v**2).isel(month=0, level=1).values)
    assert added["bytes_read"] == 2 * 241 * 480 * 2
    assert backend != "cpu" or added["kernel_launches"] == 1


@pytest.mark.parametrize("chunk_bytes", [None, 3000])
def test_the_mean_temperature_skips_missing_cells(backend, chunk_bytes):
    sst = lazy(data("oisst_reduced.nc"), "sst", chunk_bytes=chunk_bytes)
    mean, missing = jit(lambda x: (np.nanmean(x), np.isnan(x).sum()), backend=backend)(sst)
    with xr.open_dataset(data("oisst_reduced.nc")) as theirs:
        assert_same(mean, theirs.sst.mean().values, ulps=4)
        assert_same(jit(lambda x: x, backend=backend)(sst), theirs.sst.values)
    assert missing == 4448


@pytest.mark.parametrize(
    ("dtype", "attributes"),
    [
        ("i2", {"scale_factor": np.float32(0.1), "add_offset": np.float32(3)}),
        ("i4", {"scale_factor": np.float32(0.1), "add_offset": np.float32(3)}),
        ("i2", {"scale_factor": np.float32(0.1), "add_offset": 3.0}),
        ("i4", {"scale_factor": np.float32(0.1)}),
        ("i1", {"add_offset": np.float32(3), "missing_value": np.array([2, -1], "i1")}),
        ("i1", {"_Unsigned": "true", "_FillValue": np.int8(-1)}),
        ("i1", {"_Unsigned": "true"}),
        ("i4", {"_FillValue": np.int32(2)}),
        ("f4", {"_FillValue": np.float32(2)}),
        ("f8", {"scale_factor": np.float32(0.1)}),
        ("u2", {}),
    ],
)
@pytest.mark.filterwarnings("ignore:variable 'x' has multiple fill values")
def test_unpacking_equals_xarrays(dtype, attributes, tmp_path):
    stored = np.arange(-4, 9).astype(dtype)
    with netCDF4.Dataset(path := tmp_path / "x.nc", "w") as file:
        file.createDimension("n", len(stored))
        variable = file.createVariable("x", dtype, "n", fill_value=attributes.get("_FillValue"))
        variable[:] = stored
        variable.setncatts({name: value for name, value in attributes.items() if name != "_FillValue"})
    with xr.open_dataset(path) as theirs:
        assert_same(get_duck_array(lazy(path, "x")), theirs.x.values)
    assert_same(get_duck_array(lazy(path, "x", unpack=False)), stored)


@pytest.fixture(params=["zarr", "h5", "nc"])
def stored(request, tmp_path):
    """A path, and its library's own object for the variable `g/x` in it."""
    path = tmp_path / f"store.{request.param}"
    if request.param == "zarr":
        return path, zarr.open_group(path, mode="w").create_array("g/x", data=GRID, chunks=(4, 5, 3))
    if request.param == "h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("g/x", data=GRID.astype(">f4"), chunks=(4, 5, 3), compression="gzip")
            file["note"] = "text"
        return path, h5py.File(path)["g/x"]
    xr.Dataset({"x": (("a", "b", "c"), GRID)}).to_netcdf(path, group="g", encoding={"x": {"chunksizes": (4, 5, 3)}})
    file = netCDF4.Dataset(path)
    return path, file["g/x"]


def test_variables_by_path_and_as_objects(stored):
    path, variable = stored
    assert list(lazy(path)) == ["g/x"]
    for array in (pickle.loads(pickle.dumps(lazy(path, "g/x", chunk_bytes=600))), lazy(variable, chunk_bytes=600)):
        assert_same(get_duck_array(array[::-3, [4, 0, 1], [6, 1, 0]]), GRID[::-3, [4, 0, 1], [6, 1, 0]])
        assert_same(get_duck_array(array[1, 2, 3]), GRID[1, 2, 3])
        assert_same(jit(lambda x: x.sum(axis=(0, 2)))(array), GRID.sum(axis=(0, 2)))
    assert_same(get_duck_array(lazy([path, path], "g/x")[10:15]), np.concatenate([GRID[10:], GRID[:3]]))
    with pytest.raises(ValueError, match="no variable 'y', only: g/x"):
        lazy(path, "y")


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("encoding", [{"dtype": "int16", "scale_factor": 0.5}, {"dtype": "float32"}])
def test_zarrs_fill_values(version, encoding, tmp_path):
    original = xr.Dataset({"t": ("n", [1.0, np.nan, 3.5])})
    original.to_zarr(tmp_path / "s", zarr_format=version, encoding={"t": encoding | {"_FillValue": -999}})
    array = lazy(tmp_path / "s", "t", unpack=True)
    assert_same(get_duck_array(array), xr.open_zarr(tmp_path / "s").t.values)
    shutil.rmtree(tmp_path / "s")
    with pytest.raises(FileNotFoundError):
        get_duck_array(array)


def test_netcdf_is_told_from_hdf5_by_its_contents(tmp_path):
    original = xr.Dataset({"t": ("n", [1.0, np.nan])})
    original.to_netcdf(tmp_path / "a", encoding={"t": {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -9}})
    assert_same(get_duck_array(lazy(tmp_path / "a", "t")), original.t.values)
    with pytest.raises(ValueError, match="name the variable to join across the files: t"):
        lazy([tmp_path / "a"] * 2)


def test_netcdf_is_read_under_xarrays_lock(tmp_path):
    xr.Dataset({"t": ("n", [1.0])}).to_netcdf(tmp_path / "a.nc")
    reader = threading.Thread(target=get_duck_array, args=[lazy(tmp_path / "a.nc", "t")])
    with xr.backends.locks.NETCDFC_LOCK:
        reader.start()
        reader.join(0.2)
        assert reader.is_alive()
    reader.join()


def test_links_of_hdf5_are_followed(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"], file["soft"], file["kind"] = GRID, h5py.SoftLink("/x"), np.dtype("f4")
        file["hard"], file["void"] = file["x"], h5py.Empty("f4")
    assert sorted(lazy(tmp_path / "a.h5")) == ["hard", "soft", "x"]
    assert_same(get_duck_array(pickle.loads(pickle.dumps(lazy(h5py.File(tmp_path / "a.h5")["soft"])))), GRID)


def test_a_dataset_that_h5py_converts(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = GRID
        assert_same(np.asarray(lazy(file["x"].astype("f8"))[1:]), GRID.astype("f8")[1:])
        with pytest.raises(ValueError, match="attributes that say how to unpack"):
            lazy(file["x"].astype("f8"), unpack=True)
