"""Processes, memory and interrupts: what must hold around a call, whatever it computes."""

import multiprocessing
import os
import re
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import awkward as ak
import numpy as np
import pytest
from oracle import assert_same, expression

import tracefuse

# glibc maps a heap for each thread, so what fits under a cap would depend on the machine's cores.
FEW_HEAPS = {"TRACEFUSE_NUM_THREADS": "2"}


def run(code, **environment):
    """The exit status and all that it prints."""
    source = "import os, sys, threading, numpy as np, tracefuse\n" + textwrap.dedent(code)
    done = subprocess.run(
        [sys.executable, "-c", source], env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    return done.returncode, (done.stdout + done.stderr).strip()


@tracefuse.jit
def odd_total(x):
    return x[x % 2 == 1].sum()


def test_eight_threads_trace_compile_and_call():
    x = np.arange(100_000)

    def work(number):
        own = tracefuse.jit(expression(f"(x * {number}).max() + np.sort(x[:{number + 2}])[-1]", "x"))
        return [(odd_total(x[:n]), own(x[:n])) for n in (10, 100_000, 10, 10, 10)]

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(work, range(8)))
    assert results == [[((n // 2) ** 2, n * k + 1) for n in (10, 100_000, 10, 10, 10)] for k in range(8)]


def test_a_child_that_is_forked_after_use_compiles_and_has_threads():
    code = """
        x, old = np.arange(1_000_000), tracefuse.jit(lambda x: (x * 2).sum())
        old(x)
        if os.fork() == 0:
            names = lambda: [open(f"/proc/self/task/{each}/comm").read() for each in os.listdir("/proc/self/task")]
            print(old(x), tracefuse.jit(lambda x: x.max())(x), len(names()), flush=True)
            os._exit(0)
        print(os.wait()[1], old(x))
    """
    assert run(code, TRACEFUSE_NUM_THREADS="3", PYTHONWARNINGS="ignore") == (0, "999999000000 999999 3\n0 999999000000")


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_multiprocessing(method, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        textwrap.dedent(f"""
            import multiprocessing, numpy as np, tracefuse

            @tracefuse.jit
            def total(x):
                return (x * 2).sum()

            if __name__ == "__main__":
                x = np.arange(100_000)
                program = tracefuse.compile(tracefuse.trace(np.max, x))
                print(total(x), program(x))
                with multiprocessing.get_context("{method}").Pool(2) as pool:
                    print(*pool.map(total, [x, x[:10]]), *pool.map(program, [x, x[:10]]))
        """)
    )
    printed = subprocess.check_output([sys.executable, script], text=True, timeout=300)
    assert printed.split() == ["9999900000", "99999", "9999900000", "90", "99999", "9"]


@pytest.mark.parametrize(
    "work",
    [
        "kept(x)",
        "tracefuse.jit(lambda x, k=next(numbers): np.sin(x[k:] * k).sum())(x)",
        "kept(tracefuse.lazy(Source(), chunk_bytes=8000))",
        "tracefuse.jit(lambda x: tracefuse.while_loop(lambda y: y >= 0, lambda y: y * 1, x.sum()))(x)",
        "tracefuse.trace(lambda x: sum(x * k for k in range(999)), x)",
        "tracefuse.jit(lambda x: slow(x) + 1)(x)",
    ],
    ids=["calling", "compiling", "reading", "looping", "tracing", "in a custom op"],
)
def test_exit_is_clean_with_programs_alive_and_daemon_threads_at_work(work):
    code = f"""
        import itertools, time
        x, kept, numbers = np.ones(300_000), tracefuse.jit(lambda x: np.exp(x).sum()), itertools.count()
        result = kept(x)
        class Source:
            shape, dtype = x.shape, x.dtype
            def __getitem__(self, key): return time.sleep(0.0001) or x[key]
        slow = tracefuse.custom_op(lambda x: x)(lambda x: time.sleep(0.01) or x * 2)
        def work():
            while True:
                {work}
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.5)
    """
    assert run(code, TRACEFUSE_CACHE_DIR=os.devnull) == (0, "")


VAST = {
    "combinations": ("ak.combinations(a, 3)", "cannot allocate|more items than any memory"),
    "more combinations than 64 bits count": ("ak.combinations(a, 5)", "more items than any memory holds"),
    "a cartesian product": ("ak.cartesian([a, a])", "cannot allocate"),
    "a broadcast": ("x[:, None] + x", "cannot allocate"),
    "a broadcast past 64 bits": (
        "x[:, None, None, None] + x[:, None, None] + x[:, None] + x",
        "64 bits|too large|cannot allocate",
    ),
    "repeats": ("np.repeat(x, x.astype(int) * 10**9)", "cannot allocate"),
    "repeats of wide rows": ("np.repeat(x[:999, None] + x[:9999], x[:999].astype(int) * 10**5, 0)", "cannot allocate"),
    "repeats that sum to 2**64": ("np.repeat(x, x.astype(int) * 2**44)", "more items than any memory holds"),
}


@pytest.mark.parametrize(("text", "message"), VAST.values(), ids=VAST)
def test_a_request_for_more_memory_than_exists(backend, text, message):
    function, x = expression(text, "x", "a"), np.ones(2**20)
    compiled = tracefuse.jit(function, backend=backend)
    with pytest.raises(MemoryError, match=message):
        compiled(x, ak.unflatten(x, [len(x)]))
    assert x.min() == x.max() == 1
    small = np.zeros(3), ak.Array([[1.0, 2, 3]])
    assert_same(compiled(*small), function(*small))


def test_results_that_would_each_fit_are_refused_together():
    # So many bytes that each is granted, and filling them would get the process killed.
    items = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") // 16
    with pytest.raises(MemoryError, match="cannot allocate"):
        tracefuse.jit(lambda x: [x + k for k in range(12)])(np.broadcast_to(1.0, items))


def test_under_a_cap_on_memory():
    code = """
        import resource, awkward as ak
        twice, pairs = tracefuse.jit(lambda x: x * 2), tracefuse.jit(lambda a: ak.combinations(a, 2))
        lists = lambda rows: ak.unflatten(np.ones(rows * 1000), np.full(rows, 1000))
        twice(np.broadcast_to(1.0, 10**6)), pairs(lists(3))
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**30, resource.RLIM_INFINITY))
        for function, argument in [(twice, np.broadcast_to(1.0, 2**28)), (pairs, lists(1000))]:
            try:
                function(argument)
            except MemoryError as error:
                print(error)
        print(twice(np.broadcast_to(1.0, 10**6)).sum(), ak.num(pairs(lists(2))))
    """
    status, printed = run(code, **FEW_HEAPS)
    assert status == 0
    assert re.fullmatch(r"cannot allocate \d+ bytes\n.* more than \d+ bytes\n2000000.0 \[499500, 499500\]", printed)


@pytest.mark.parametrize(
    ("text", "items"),
    [
        pytest.param("[x[x > 0]]", 90_000_000, id="a filter that would not fit twice, to be moved as it grows"),
        pytest.param("x[x < 1], np.histogram(x, 100_000, (0, 1))", 20_000_000, id="a filter beside a wide histogram"),
        pytest.param("x[x > 1], np.histogram(x, 10**7, (0, 1))", 0, id="beside bins that allow one copy"),
        pytest.param(
            "[np.repeat(x[-10_000:].reshape(-1, 5000), x[-2:].astype(int) * 9000, 0)]", 18_000, id="wide repeats"
        ),
    ],
)
def test_what_fits_under_a_cap_is_not_refused(text, items):
    code = f"""
        import resource
        x, kept = np.ones(110_000_000), tracefuse.jit(lambda x: ({text}))
        x[:20_000_000] = 0
        kept(x[:1_000_000])
        untouched = np.empty(6 << 30, np.uint8)  # what is left is then a small part of the cap
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**30, resource.RLIM_INFINITY))
        print(len(kept(x)[0]))
    """
    assert run(code, **FEW_HEAPS) == (0, str(items))


@pytest.mark.parametrize("kilobytes", [0, 512, 8300, 8700, 12_000, 20_000, 70_000, 140_000])
def test_compiling_just_under_a_cap_on_memory(kilobytes):
    code = f"""
        import resource
        x, compiled = np.arange(1e5), tracefuse.jit(lambda x: np.sort(np.sin(x)[x > 0.5])[-1] > 0.9)
        tracefuse.jit(lambda x: x + 1)(x[:5])
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + {kilobytes} * 1024, resource.RLIM_INFINITY))
        try:
            print(compiled(x))
        except MemoryError:
            print("refused")
        resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
        print(compiled(x))
    """
    first = "True" if kilobytes > 50_000 else "refused" if kilobytes < 16_000 else "(True|refused)"
    status, printed = run(code, TRACEFUSE_CACHE_DIR=os.devnull, TRACEFUSE_NUM_THREADS="2")
    assert status == 0
    assert re.fullmatch(f"{first}\nTrue", printed)


def test_an_error_leaves_the_arguments_that_are_not_written(backend):
    def function(out, x, positions):
        out += x
        out[:2] = x[positions]

    compiled, x, positions = tracefuse.jit(function, backend=backend), np.arange(5.0), np.array([1, 9])
    with pytest.raises(IndexError):
        compiled(np.ones(5), x, positions)
    assert (x.tolist(), positions.tolist()) == ([0, 1, 2, 3, 4], [1, 9])
    out = np.ones(5)
    compiled(out, x, np.array([4, 3]))
    assert out.tolist() == [4, 3, 3, 4, 5]


ENDLESS = {
    "a sum": "np.sin(x[:, None] + x).sum()",
    "a filter": "x[np.sin(x[:, None] + x).sum(axis=1) > 0]",
    "one list's pairs": "ak.sum(np.sin(ak.combinations(ak.from_regular(ak.from_numpy(x[None])), 2)['1']), axis=1)",
}


@pytest.mark.parametrize("text", ENDLESS.values(), ids=ENDLESS)
def test_ctrl_c_stops_a_long_kernel(text):
    code = f"""
        import signal, awkward as ak
        function = lambda x: {text}
        compiled, x = tracefuse.jit(function), np.arange(1e6)
        compiled(x[:9]), compiled(x[:2000])  # long lists have kernels of their own
        compiles = tracefuse.stats()["kernel_compiles"]
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits SIG_IGN
        threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            compiled(x)
        except KeyboardInterrupt:
            print(tracefuse.stats()["kernel_compiles"] - compiles)
            print(np.array_equal(x, np.arange(1e6)), np.allclose(compiled(x[:9]), function(x[:9])))
    """
    assert run(code) == (0, "0\nTrue True")
