"""Manifests, and the two example plug-ins, built outside the tree against the installed package."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from oracle import REPOSITORY, run_python

import tracefuse

PACKAGE = Path(tracefuse.__file__).parent
PRELUDE = """
import sys, numpy as np, tracefuse
def is_mapped(name):
    return name in open("/proc/self/maps").read()
random = np.random.default_rng(0).random
"""
VALID = 'manifest_version = 1\nname = "extra"\nprimary_types = ["numpy:ndarray"]\n'


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def passes(code, **environment):
    """Runs assertions in a new process, and gives what they printed."""
    output = run_python(f"{PRELUDE}{textwrap.dedent(code)}\nprint('passed')", **environment)
    assert "passed\n" in output, output
    return output


def build_with_cmake(source, folder):
    run("cmake", "-S", source, "-B", folder / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={PACKAGE}")
    run("cmake", "--build", folder / "build")
    run("cmake", "--install", folder / "build", "--prefix", folder)


@pytest.fixture(scope="module")
def blas(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blas")
    build_with_cmake(shutil.copytree(REPOSITORY / "examples/plugins/blas", folder / "source"), folder)
    return {"TRACEFUSE_PLUGIN_PATH": str(folder / "lib/tracefuse-plugins")}


@pytest.fixture(scope="module")
def pixels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pixels")
    source = shutil.copytree(REPOSITORY / "examples/plugins/pixels", folder / "source")
    run(
        sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-deps", "--target", folder / "site", source
    )
    return {"PYTHONPATH": os.pathsep.join([str(folder / "site"), str(REPOSITORY / "examples")])}


def test_the_blas_plugin_is_not_loaded_until_it_matches(blas):
    code = """
    assert "blas" in [each.name for each in tracefuse.nplikes()]
    a, product = random((40, 40)), tracefuse.jit(lambda a: a @ a)
    tracefuse.jit(lambda a: a * a + 1)(a)
    tracefuse.compile(tracefuse.trace(product, "n * n * float64"), "cpu")(a)
    tracefuse.trace(product, a)
    with tracefuse.BackendScope(block="blas"):
        product(a)
    assert not is_mapped("libtracefuse_blas")
    product(a)
    assert is_mapped("libtracefuse_blas")
    """
    passes(code, **blas)


def test_the_blas_plugin_takes_large_products_of_floats(blas):
    code = """
    function = lambda a, b: np.maximum((a * 2) @ b.mT, 0) + 1
    compiled = tracefuse.jit(function)
    for shapes, dtype, outcomes in [
        ([(40, 50), (60, 50)], "float64", "blas chosen; cpu not asked"),
        ([(3, 40, 33), (3, 32, 33)], "float32", "blas chosen"),
        ([(40, 5), (60, 5)], "float64", "blas declined: a side of 5 is too small; cpu chosen"),
        ([(0, 50), (60, 50)], "float64", "blas declined: a side of 0 is too small; cpu chosen"),
        ([(20000, 4), (60, 4)], "float64", "blas declined: a side of 4 is too small; cpu chosen"),
        ([(40, 50), (60, 50)], "int32", "blas declined: a BLAS does not multiply int32; cpu chosen"),
    ]:
        a, b = ((random(shape) * 9 - 3).astype(int).astype(dtype) for shape in shapes)
        with tracefuse.BackendScope(trace=True) as scope:
            np.testing.assert_array_equal(compiled(a, b), function(a, b), strict=True)
        (decision,) = scope.decisions
        assert f"matmul: {outcomes}" in str(decision), decision
        assert outcomes in compiled.explain(), compiled.explain()
    with tracefuse.BackendScope("blas", fallback=False), np.testing.assert_raises_regex(TypeError, "multiply int32"):
        compiled(a, b)
    """
    passes(code, **blas)


def test_a_cpp_program_finds_the_package_and_the_plugin(blas, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(user CXX)\nfind_package(tracefuse 0.1 REQUIRED)\n"
        "add_executable(user user.cpp)\ntarget_link_libraries(user tracefuse::tracefuse)\n"
    )
    (tmp_path / "user.cpp").write_text("""
        #include <tracefuse/tracefuse.h>
        #include <iostream>
        int main() {
          using namespace tracefuse;
          const auto program = compile(trace([](TypeTracer a) { return sum(matmul(a, a)); }, "n * n * float64"));
          std::cout << program(Array(std::vector<double>(1600, 1)).reshape({40, 40})).item<double>();
          std::cout << program.explain();
        }""")
    build_with_cmake(tmp_path, tmp_path)
    (tmp_path / "broken.toml").write_text("name = ")
    path = f"{blas['TRACEFUSE_PLUGIN_PATH']}:{tmp_path}"
    done = subprocess.run(
        tmp_path / "build/user", env={"TRACEFUSE_PLUGIN_PATH": path}, capture_output=True, text=True, check=True
    )
    assert done.stdout.startswith("64000")
    assert "matmul on blas" in done.stdout
    assert re.fullmatch(r"tracefuse: warning: the back end of \S+broken.toml is skipped: line 1: .*\n", done.stderr)


def test_the_python_plugin_is_not_imported_until_it_matches(pixels):
    code = """
    import filters
    assert "pixels" in [each.name for each in tracefuse.nplikes()]
    values = random((8, 9))
    filters.gaussian_filter(values, 1.0), filters.sharpen(values, 1.0)
    assert "pixels skipped: it does not take numpy:ndarray" in filters.sharpen.explain()
    assert "pixels" not in sys.modules
    import pixels
    image = pixels.Image(values)
    assert tracefuse.nplike_of(image).name == "pixels"
    assert type(tracefuse.jit(np.sqrt)(image)) is pixels.Image
    with tracefuse.BackendScope(block="pixels"):
        filters.median_filter(image, 3)
    assert "pixels.filters" not in sys.modules
    filters.median_filter(image, 3)
    assert "pixels.filters" in sys.modules
    """
    passes(code, **pixels)


def test_the_python_plugin_gives_scipys_answers_eagerly_and_in_programs(pixels):
    code = """
    from scipy import ndimage
    import filters, pixels
    flat, cube = random((8, 9)), random((4, 5, 6))
    for name, values, options, outcome in [
        ("gaussian_filter", flat, {"sigma": 1.5}, "pixels chosen"),
        ("gaussian_filter", cube.astype("f4"), {"sigma": 0.7}, "pixels chosen"),
        ("median_filter", flat, {"size": 5}, "pixels chosen"),
        ("median_filter", flat, {"size": 2}, "pixels declined: a window of 2 has no centre; cpu chosen"),
        ("gaussian_filter", flat, {"sigma": 1, "mode": "wrap"}, "pixels declined: it reflects at the edges"),
    ]:
        function, expected = getattr(filters, name), getattr(ndimage, name)(values, **options)
        for call in function, tracefuse.jit(function), tracefuse.jit(function, partial=True):
            with tracefuse.BackendScope(trace=True) as scope:
                got = call(pixels.Image(values), **options)
            assert type(got) is pixels.Image or (call is function and "declined" in outcome)
            np.testing.assert_allclose(np.asarray(got), expected, 8 * np.finfo(values.dtype).eps, strict=True)
            assert outcome in str(scope.decisions[0]), scope.decisions
    got = filters.sharpen(pixels.Image(cube), 1.5)
    np.testing.assert_allclose(got.values, filters.sharpen.__wrapped__(cube, 1.5), 1e-12)
    assert "median_filter on cpu (pixels declined: an image has 2 dimensions, not 3)" in filters.sharpen.explain()
    assert "gaussian_filter on pixels" in filters.sharpen.explain()
    """
    passes(code, **pixels)


def test_one_graph_runs_on_cpu_cuda_and_two_plugins(gpu, blas, pixels):
    code = r"""
    import re, filters, pixels
    def function(image, weights):
        features = np.sqrt(filters.median_filter(image * 2, 3) + 1) @ weights
        return (tracefuse.to_device(features - 1) ** 2).sum(axis=1)
    image, weights = random((40, 48)), random((48, 36))
    program = tracefuse.compile(tracefuse.trace(function, image, weights))
    got = tracefuse.to_host(program(pixels.Image(image), weights))
    expected = ((np.sqrt(filters.ndimage.median_filter(image * 2, 3) + 1) @ weights - 1) ** 2).sum(axis=1)
    np.testing.assert_allclose(got, expected, 1e-13)

    placed, explained = program.dump("placed"), program.explain()
    sites = re.findall(r"(?m)^  %(\d+): .* = (\w+).*  # (\S+)$", placed)
    assert len(sites) == len(re.findall(r"(?m)^  %\d+: (?!.* = (?:input|transfer))", placed))
    assert {site for _, _, site in sites} == {"cpu", "pixels", "blas", "cuda:0"}
    for number, _, site in sites:
        assert re.search(rf"(?m)^%{number}: .* on {site}( \(.*\))?, as \w", explained), (number, explained)
    assert explained.count("\ntransfer %") == placed.count(" = transfer(") == 1
    """
    passes(code, **blas, **pixels)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name = ", "line 1: "),
        ("", "it lacks manifest_version = 1"),
        ("manifest_version = 2\nnew_key = 1", "manifest_version 2, and this tracefuse reads version 1"),
        (VALID + "priority = 3", "line 4: priority is not a key"),
        (VALID + 'before = "cpu"', "line 4: before must be a list"),
        (VALID + 'opt_in = "no"', "opt_in must be true or false"),
        (VALID + 'devices = ["tpu"]', 'devices may hold "host" and "cuda"'),
        (VALID + "[offers]\nmatmul = 3", "line 5: matmul takes text in quotes"),
        (VALID + '[offers]\nmatmul = "symbol"', "not module:qualname or a library's symbol"),
        (VALID + '[offers]\ngather = "a:b"', "only matmul and arithmetic on floats can be offered"),
        (VALID.replace("numpy:", ""), "'ndarray' is not written as module:qualname"),
        (VALID.replace('"numpy:ndarray"', ""), "it has no primary type"),
        (VALID.replace("extra", "a,b"), "'a,b' is not a name"),
        (VALID.replace("extra", "cpu"), "'cpu' is already registered"),
    ],
)
def test_a_bad_manifest_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(ValueError, match=f"bad.toml: .*{re.escape(cause)}"):
        tracefuse.register_nplike(tmp_path / "bad.toml")


def test_each_bad_back_end_is_skipped_with_one_warning(tmp_path):
    def manifest(file, name, rest=""):
        (tmp_path / f"{file}.toml").write_text("\ufeff" + (VALID.replace("extra", name) + rest).replace("\n", "\r\n"))

    offers = '[offers]\nexp = "{0}"\nsin = "{0}"\n'
    manifest("a", "twice")
    manifest("b", "twice")
    manifest("c\udcff", "typo", "befor = []")
    manifest("d", "absent", 'library = "absent.so"\n' + offers.format("op"))
    manifest("e", "future", 'library = "future.so"\n' + offers.format("op"))
    manifest("f", "hollow", 'library = "future.so"\n' + offers.format("other"))
    manifest("g", "raising", offers.format("raising:op"))
    (tmp_path / "raising.py").write_text("raise SystemExit('no driver')")
    (tmp_path / "future.c").write_text("#include <tracefuse/plugin.h>\nconst struct TracefuseOp op = {99, 0, 0};\n")
    run(
        "cc",
        "-shared",
        "-std=c99",
        "-pedantic-errors",
        f"-I{PACKAGE}/include",
        tmp_path / "future.c",
        "-o",
        tmp_path / "future.so",
    )
    (info := tmp_path / "gone-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: gone\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[tracefuse.backends]\ngone = gone:backend.toml\nlost = numpy:lost.toml\n")
    for name, text in ("mangled", "[tracefuse.backends]\nno value"), ("unrelated", "[other]\nno value"):
        (info := tmp_path / f"{name}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(text)
    code = """
    import warnings
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for function in np.exp, np.sin, lambda x: np.exp(x) + 1:
            compiled = tracefuse.jit(function)
            np.testing.assert_allclose(compiled(np.arange(3.0)), function(np.arange(3.0)))
    assert "raising declined: it cannot be loaded: raising:op: SystemExit: no driver" in compiled.explain()
    assert {each.category for each in caught} == {tracefuse.BackendWarning}
    print(*(each.message for each in caught), sep="\\n")
    """
    lines = passes(
        code, TRACEFUSE_PLUGIN_PATH=f"{tmp_path}:{tmp_path}/:{tmp_path}/none", PYTHONPATH=str(tmp_path)
    ).splitlines()
    causes = [
        "b.toml is skipped: an nplike named 'twice' is already registered",
        ".toml is skipped: line 4: befor",
        "entry points of mangled are skipped",
        "entry point gone is skipped",
        "lost.toml is skipped: there is no such file",
        "absent.so: cannot open",
        "version 99 of the plug-in interface",
        "does not export other",
        "SystemExit: no driver",
        "passed",
    ]
    assert len(lines) == len(causes), lines
    assert all(cause in line for cause, line in zip(causes, lines, strict=True)), lines


def test_a_plugin_in_c_supplies_a_custom_op(tmp_path):
    (tmp_path / "negate.c").write_text("""
        #include <stdio.h>
        #include <tracefuse/plugin.h>
        static int32_t run(const struct TracefuseCall* call) {
          const double* x = call->operands[0].data;
          if (call->operands[0].shape[0] < 2) return tracefuse_will_not_handle;
          if (x[0] < 0) return snprintf(call->reason, call->reason_capacity, "%s", call->parameters), tracefuse_failed;
          for (int64_t i = 0; i < call->results[0].shape[0]; ++i) ((double*)call->results[0].data)[i] = -x[i];
          return tracefuse_done;
        }
        TRACEFUSE_EXPORT const struct TracefuseOp negate = {TRACEFUSE_PLUGIN_VERSION, NULL, run};""")
    run("cc", "-shared", "-fPIC", f"-I{PACKAGE}/include", tmp_path / "negate.c", "-o", tmp_path / "negate.so")
    (tmp_path / "negate.toml").write_text(VALID + 'library = "negate.so"\noffers.change = "negate"')
    code = """
    change = tracefuse.custom_op(lambda x, mode: x, name="change")(lambda x, mode: x + 10)
    for call in change, tracefuse.jit(change):
        assert call(np.array([1.0, 2.0]), "a").tolist() == [-1, -2]
        assert call(np.array([1.0]), "a").tolist() == [11]
        with np.testing.assert_raises_regex(ValueError, r'extra failed: {"args": .{"array": 0}, "a"., "kwargs": {}}'):
            call(np.array([-1.0, 2.0]), mode="a")
    """
    passes(code, TRACEFUSE_PLUGIN_PATH=str(tmp_path))
