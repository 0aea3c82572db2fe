import io
import os
import pickle
import re
import struct
import warnings
import zipfile

import numpy as np
import pytest
from lazy_sources import Watched
from oracle import assert_same, counting, data, run_python
from random_numpy import ALL_DTYPES

import tracefuse
from tracefuse import get_duck_array, lazy, save_npy

FILES = """win64python2.npy linspace.npy example_f64_big_endian_standard.npy example_c64_big_endian_fortran.npy
example_bool_standard.npy data_float32_scalar_corder.npy data_int16_2x3_forder.npy nans_inf.npy data_float64_forder.npz
compressed.npz structured.npy matlab_sine_uint8.npy""".split()
REFUSED = {"py3-objarr.npy": "pickled Python objects", "unicode_ok.npy": r"text \(<U8\)"}


def assert_equal_arrays(got, expected):
    assert (type(got), got.shape) == (np.ndarray, expected.shape)
    assert got.dtype.newbyteorder("=") == expected.dtype.newbyteorder("=")
    np.testing.assert_array_equal(got, expected)


def test_every_shared_file_is_listed():
    assert sorted(each.name for each in data("npy").iterdir()) == sorted([*FILES, *REFUSED])


@pytest.mark.filterwarnings("ignore:Reading `.npy`")
@pytest.mark.parametrize("name", FILES)
def test_files_of_other_writers(name):
    ours, theirs = lazy(data("npy") / name), np.load(data("npy") / name)
    if name.endswith(".npy"):
        ours, theirs = {"": ours}, {"": theirs}
    assert list(ours) == list(theirs)
    for member, array in ours.items():
        assert_equal_arrays(get_duck_array(array), theirs[member])


@pytest.mark.parametrize(("name", "cause"), REFUSED.items())
def test_pickles_and_text_are_refused(name, cause):
    with pytest.raises(tracefuse.UnsupportedError, match=f"{name}: it holds {cause}"):
        lazy(data("npy") / name)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ALL_DTYPES)
def test_each_version_dtype_and_order(version, dtype, tmp_path):
    for number, (order, shape) in enumerate([("<", (3, 4)), (">", (4, 1, 3)), ("<", (0, 2)), (">", ())]):
        values = (np.arange(np.prod(shape)) * 1.5).astype(np.dtype(dtype).newbyteorder(order)).reshape(shape[::-1]).T
        with open(path := tmp_path / f"{number}.npy", "wb") as file:
            np.lib.format.write_array(file, values, version)
        assert_equal_arrays(get_duck_array(lazy(path)), values)
        save_npy(path, values)
        assert_equal_arrays(np.load(path), values)


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
@pytest.mark.parametrize("align", [False, True])
def test_records_are_read_field_by_field(align, tmp_path):
    inner = np.dtype([("x", ">f4"), ("y", "i1")], align)
    dtype = np.dtype([("n", "u1"), ("Δt", "f8", (2,)), ("it's", inner), ("label", "U3")], align)
    records = np.zeros((50, 3), dtype, "F")
    records["n"], records["Δt"], records["it's"]["x"] = 7, np.arange(300).reshape(50, 3, 2), np.arange(3)
    np.save(tmp_path / "r.npy", records)
    array = lazy(tmp_path / "r.npy", chunk_bytes=100)

    def function(r):
        return (r["Δt"][..., 1] * r["it's"]["x"]).sum(axis=1)

    with counting() as added:
        assert_same(tracefuse.jit(function)(array[10:]), function(records[10:]))
    assert added["bytes_read"] == 40 * 3 * (8 + 4)
    assert_equal_arrays(get_duck_array(array["it's"][::-2, 0]), records["it's"][::-2, 0])
    with pytest.raises(tracefuse.UnsupportedError, match="the field label holds <U3"):
        get_duck_array(array)


def with_header(text, version=1):
    return b"\x93NUMPY" + bytes([version, 0]) + struct.pack("<H" if version == 1 else "<I", len(text)) + text.encode()


def header(descr="'<f8'", order="False", shape="(2,)"):
    return with_header(f"{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}}}") + bytes(16)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"1.0,2.0\n", "not an .npy file"),
        (b"\x80\x04K\x01.", "it is a pickle"),
        (with_header("{}", 9), "its format, 9.0"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "claims to take 4294967295 bytes"),
        (header(shape="(3,)"), r"cut short: the shape \(3\) takes 24 bytes, and 16 follow"),
        (header(shape=f"({10**15},)"), "cut short"),
        (header(shape=f"({2**62}, {2**62})"), "shape is too large"),
        (header(shape=f"(0, {2**62}, {2**62})"), "shape is too large"),
        (header(shape=f"({10**30},)"), "not a whole number"),
        (header(shape="(-2,)"), "not a whole number"),
        (header(shape=str((1,) * 65)), "more than 64 dimensions"),
        (header(order="1"), "neither True nor False"),
        (header(descr="'<q99'"), "dtype is unknown"),
        (header(descr="print('x')"), "a string is missing"),
        (header(descr="[('a', " * 999), "nest too deeply"),
        (header(descr=f"[('a', '<f8', ({2**62},))]"), "too large"),
        (with_header("{'shape': ()}"), "lacks one of"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_lying_header_is_refused(content, cause, tmp_path):
    (tmp_path / "bad.npy").write_bytes(content)
    with pytest.raises(ValueError, match=f"bad.npy: .*{cause}"):
        lazy(tmp_path / "bad.npy")


@pytest.mark.parametrize("writer", [np.save, np.savez, np.savez_compressed])
def test_a_file_that_is_cut_anywhere_is_refused(writer, tmp_path):
    writer(whole := io.BytesIO(), np.arange(5.0))
    path = tmp_path / ("cut.npy" if writer is np.save else "cut.npz")
    # The last record of an archive ends with numbers that a small one does not need.
    for length in range(whole.tell() - (0 if writer is np.save else 10)):
        path.write_bytes(whole.getvalue()[:length])
        with pytest.raises(ValueError, match=re.escape(str(path))):
            lazy(path)


def test_a_damaged_archive_is_refused(tmp_path):
    path = tmp_path / "a.npz"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", header(shape=f"({2**28},)"))
    content = bytearray(path.read_bytes())
    for at in (22, content.index(b"PK\1\2") + 24):
        struct.pack_into("<I", content, at, 2**31 + 500)
    path.write_bytes(content)
    with pytest.raises(ValueError, match="too short for the size that it states"):
        lazy(path, "x")

    np.savez_compressed(path, x=np.random.default_rng(0).integers(0, 255, 9000, np.uint8))
    content = bytearray(path.read_bytes())
    content[5000] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"checksum is wrong|damaged"):
        get_duck_array(lazy(path, "x"))
    with pytest.raises(ValueError, match="no array 'y', only: x"):
        lazy(path, "y")


def test_a_missing_or_changed_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"x\.npy"):
        lazy(tmp_path / "x.npy")
    np.save(tmp_path / "x.npy", np.arange(4))
    array = lazy(tmp_path / "x.npy")
    np.save(tmp_path / "x.npy", np.arange(2))
    with pytest.raises(ValueError, match="changed since it was opened"):
        get_duck_array(array)
    with pytest.raises(ValueError, match="changed since it was opened"):
        pickle.loads(pickle.dumps(array))


def test_files_are_joined_and_only_the_arrays_in_use_are_read(tmp_path):
    pieces = [np.arange(rows * 3.0).reshape(rows, 3) for rows in (5, 0, 1, 9)]
    for number, piece in enumerate(pieces):
        np.savez_compressed(tmp_path / f"{number}.npz", x=piece, unused=piece)
    arrays = lazy(tmp_path / "*.npz", chunk_bytes=50)
    with counting() as added:
        assert_same(tracefuse.jit(lambda d: d["x"][::-2] + 1)(arrays), np.concatenate(pieces)[::-2] + 1)
    assert added["bytes_read"] == 8 * 3 * 8
    np.savez(tmp_path / "4.npz", x=np.zeros((2, 4)))
    with pytest.raises(TypeError, match=r"4\.npz holds 2 \* 4 \* float64, which cannot follow"):
        lazy(tmp_path / "*.npz", "x")


def test_a_file_is_replaced_only_once_the_new_one_is_complete(tmp_path):
    class Failing(Watched):
        def read(self, key):
            if len(self.keys) == 3:
                raise KeyboardInterrupt
            return super().read(key)

    path, values = tmp_path / "x.npy", np.arange(600.0).reshape(20, 30)
    save_npy(path, values)
    path.chmod(0o600)
    with pytest.raises(KeyboardInterrupt):
        save_npy(path, lazy(Failing(-values), chunk_bytes=100))
    assert_equal_arrays(np.load(path), values)
    save_npy(path, lazy(path, chunk_bytes=100).T.map(np.sqrt))
    assert_equal_arrays(np.load(path), np.sqrt(values.T))
    assert (os.listdir(tmp_path), path.stat().st_mode & 0o777) == (["x.npy"], 0o600)
    with pytest.raises(FileNotFoundError):
        save_npy(tmp_path / "nowhere" / "x.npy", values)


def test_a_full_disk_leaves_the_old_file(tmp_path):
    np.save(path := tmp_path / "x.npy", [1])
    code = f"""
import numpy, resource, tracefuse
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
tracefuse.save_npy({str(path)!r}, numpy.zeros(1000))"""
    assert "OSError: [Errno 27] File too large" in run_python(code)
    assert (os.listdir(tmp_path), np.load(path).tolist()) == (["x.npy"], [1])


def test_a_file_goes_to_the_gpu_through_pinned_memory(standin, tmp_path):
    values = np.arange(1200 * 1000, dtype=">f8").reshape(1200, 1000).T
    np.save(tmp_path / "x.npy", values)
    array = tracefuse.to_device(lazy(tmp_path / "x.npy"))
    uploads, waits = standin.count("uploads"), standin.count("downloads")
    read = get_duck_array(array)
    assert (read.device, standin.count("uploads"), standin.count("downloads")) == ("cuda:0", uploads + 4, waits)
    assert_equal_arrays(tracefuse.to_numpy(read), values)
    corner = lazy(tmp_path / "x.npy", device="cuda", chunk_bytes=500)[:20, :30]
    assert_same(
        tracefuse.to_host(tracefuse.jit(lambda x: x - x.max(axis=1)[:, None])(corner)),
        values[:20, :30] - values[:20, 29:30],
    )


def test_escapes_in_the_names_of_fields(tmp_path):
    names = ["tab\t", "bell\a", "\u2028", "\U000e0001", "'\"\\"]
    rows = np.array([tuple(range(len(names)))], [(name, "i4") for name in names])
    np.save(tmp_path / "x.npy", rows)
    assert [np.asarray(tracefuse.lazy(tmp_path / "x.npy")[name])[0] for name in names] == list(rows[0])


def test_of_two_members_with_one_name_the_later_is_read(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "x.npz", "w") as archive:
        for number in (1, 2):
            with warnings.catch_warnings(action="ignore"), archive.open("x.npy", "w") as member:
                np.save(member, [number])
    assert np.asarray(tracefuse.lazy(path, "x")) == np.load(path)["x"]
