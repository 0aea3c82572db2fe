"""Every compiled function of NumPy, on seeded operands. `random_numpy.operands` says what the names stand for."""

import os
import re
import zlib

import numpy as np
import pytest
import random_numpy
import scipy.special
from oracle import expression

import tracefuse
from tracefuse._tracer import NUMPY_FUNCTIONS

DRAWS = {"reference": 40, "cpu": 4, "cuda": 1}
MORE = int(os.environ.get("RANDOM_NUMPY_FACTOR", "1"))

# These give NumPy's bits, on all edge values.
EXACT = """
np.shape(x), np.ndim(x), np.size(x), x.size, x.nbytes, np.isscalar(x[()]), np.iscomplexobj(x), np.isrealobj(x)
np.result_type(x, y, 1.5) == np.result_type(x.dtype, y.dtype, 1.5), np.can_cast(x, y.dtype)
np.reshape(x, -1), x.reshape(-1, order="F"), np.ravel(x), x.flatten(), x.reshape(1, x.size, 1)
np.transpose(x), x.T, np.swapaxes(t, 0, -1), np.moveaxis(t, 0, 2), np.permute_dims(t, (1, 0, 2))
np.matrix_transpose(x), x.mT, np.linalg.matrix_transpose(x)
np.expand_dims(x, axis), np.squeeze(x)
np.flip(x, axes), np.flipud(a), np.fliplr(a)
np.broadcast_to(x, (2, *x.shape)), np.broadcast_arrays(a, u), np.broadcast_arrays(x, 2)
np.atleast_1d(x), np.atleast_2d(x), np.atleast_3d(x, v)
np.diagonal(t, k, 2, 0), a.diagonal(k), np.diag(a, k), np.diag(v, k)
np.lib.stride_tricks.sliding_window_view(v, 3)
np.lib.stride_tricks.sliding_window_view(a, (2, 1))
np.tril(t, k), np.triu(a, k), np.triu(v)
np.zeros(x.shape), np.ones(len(v), v.dtype), np.full((2, *v.shape), v)
np.full(3, k), np.full((), k, np.float32)
np.zeros_like(x), np.ones_like(x, int), np.full_like(x, 3)
np.empty_like(x).shape, np.empty(x.shape, x.dtype).dtype.name
np.copy(x), x.copy(), np.array(x), np.asarray(x), np.asanyarray(x, complex)
np.ascontiguousarray(x), np.array(x, ndmin=2)
np.from_dlpack(v + v)
np.array([x, y]), np.asarray([[v.real.max(initial=0), 2], [3, 4.5]])
np.eye(len(v), len(u), k, v.dtype), np.identity(len(v))
np.arange(len(v)), np.arange(k, len(v), 2), np.arange(len(v), k, -3, dtype=np.float32)
np.arange(k, 2.5, 0.3), np.arange(mask.sum())
np.meshgrid(v, u), np.meshgrid(v, u, w, indexing="ij", sparse=keep)
np.concatenate([x, y], axis), np.concat([x, x, y, x, y, y, x, y], None)
np.concatenate([v, u, [1, 2]]), np.append(a, v), np.r_[v, u], np.c_[v, w]
np.concatenate([a, b])
np.stack([x, y], axis), np.stack([x] * 9, -1)
np.vstack([x, y]), np.hstack([x, y]), np.dstack([x, y]), np.column_stack([v, a, w])
np.unstack(x, axis=axis)
np.split(x, 2, axis)
np.array_split(x, 3, axis), np.split(v, [1, k + 3])
np.vsplit(a, [1]), np.hsplit(a, [2]), np.dsplit(t, [1, 2])
np.roll(x, k), np.roll(a, (k, 5), (0, 1)), np.roll(a, len(v) // 2, -1)
np.roll(x, k, axis)
np.tile(x, 2), np.tile(x, (2, 1, abs(k)))
np.repeat(x, 2), x.repeat(k, axis)
np.repeat(v, n), np.repeat(a, n, 0)
np.pad(x, 2), np.pad(a, ((1, 0), (k, 2)), constant_values=((1, 2), (3, 4)))
np.pad(a, {-1: (1, 2)}), np.pad(t, {0: 2, 2: (0, 1)}, "edge")
np.pad(x, (1, 6), "edge"), np.pad(x, (5, 2), "wrap")
np.pad(x, (2, 9), "reflect"), np.pad(x, (9, 1), "symmetric")
np.take(v, i), a.take(i, 0), np.take(a, i[:, None], axis=-2)
np.take(u, i, mode="wrap"), np.take(u, i, mode="clip")
np.take_along_axis(x, np.argsort(y, axis, stable=True), axis)
v[i], a[i], a[i, :1], t[:, i], t[..., i, ::-1], s[i, i], s[i[:, None], i], v[[0, -1]]
t[0, :, [0, 0]], t[[0], :, [-1]], t[[[0], [-1]], i]
x[mask], x[mask, None], x[..., None][mask], x[True], x[np.array(keep)]
s[n > 1, n > 1], a[n > 0, 0], t[:, n > 1], t[0, n > 1, [0]]
a[v.real.argmax()], s[n[0], n[-1]], t[:, n[0]]
np.nonzero(x), np.where(mask), x.nonzero()
np.flatnonzero(x), np.argwhere(a)
np.where(mask, x, y), np.where(mask, x, 2), np.select([mask, x == y], [x, y], 1)
np.sort(x, axis), np.argsort(x, axis, kind="stable"), x.argsort(None, stable=True)
np.lexsort([v, w]), np.lexsort((x, y), axis)
np.unique(x), np.sort(np.unique_values(x.real.astype(int) % 4))
np.unique(x.real, True, True, True), np.unique(x.real, return_counts=True, equal_nan=False)
np.unique(a.real.astype(np.int8) % 2, True, True, True, axis=0) if a.size else 0
np.unique_all(x.real), np.unique_counts(x.real), np.unique_inverse(x.real)
np.isin(x, v), np.isin(x, [1, 2], invert=True)
np.searchsorted(np.sort(v.real), x.real, "right"), v.real.searchsorted(x.real, sorter=np.argsort(v.real))
np.digitize(x.real, [-1, 0.5, 2], keep)
np.bincount(n), np.histogram(n, 3), np.histogram2d(n, n % 2, 2)
np.real(x), np.imag(x), x.real, x.imag, x.conj(), np.conjugate(x), np.isnan(x), np.isinf(x), np.isfinite(x)
np.nan_to_num(x), np.nan_to_num(x, nan=1, posinf=2)
x + y, x == y, x != y, x < y, x >= y, np.maximum(x, y), np.fmin(x, y)
np.nextafter(x, y)
np.astype(x.real, np.float16), x.astype(bool), x.astype(np.complex64), x.real.astype(np.float16).astype(np.float64)
np.clip(x.real, -1, 2), x.real.clip(y.real), np.clip(x.real, max=2.5)
np.round(x), np.around(x.real.astype(float), 1)
np.array_equal(x, y), np.array_equal(x, x, keep), np.array_equal(v, u)
np.min(x, axes, keepdims=keep), np.max(x, axes), np.amin(x), np.amax(x)
np.argmin(x, axis, keepdims=keep), np.argmax(x), x.argmax(axis)
x.real.max(axes, initial=1), np.min(x.real, axis, where=mask, initial=5)
np.any(x, axes, keepdims=keep), np.all(x, axes, where=mask), np.count_nonzero(x, axes)
np.ptp(x.real if x.size else x.real + 0, axes)
np.nanmin(x.real, axes, keepdims=keep), np.nanmax(x.real, axes)
np.nanargmin(x.real, axis), np.nanargmax(x.real)
np.diff(x, axis=axis), np.diff(x, 2, axis, prepend=1, append=y)
np.maximum.reduce(x, axis), np.fmax.reduce(x, axes), np.minimum.accumulate(x, axis), np.fmin.accumulate(v)
np.logical_or.reduce(x, axes, keepdims=keep), np.logical_xor.reduce(x, axis), np.logical_and.accumulate(x, axis)
np.bitwise_xor.reduce(x, axes), np.bitwise_and.reduce(x, axis), np.bitwise_or.accumulate(x, axis)
np.add.outer(x, v), np.less.outer(v, x)
np.add(x, y, dtype=np.complex128), np.negative(x.real, dtype=np.float64, casting="unsafe")
np.add(x, y, casting="equiv")
"""

# These round otherwise than NumPy. They meet NaN and infinities, but no numbers so large that the order decides.
ROUNDED = """
np.sum(x, axes, keepdims=keep), x.sum(where=mask, initial=2), np.sum([x, y], axis=0)
np.sum(x, axis, np.complex128), np.add.reduce(x, axes, keepdims=keep, initial=1)
np.prod(x[:5] if x.ndim else x, axis), np.multiply.reduce(v[:5], where=n[:5] > 0)
np.mean(x, axes, keepdims=keep), x.size and np.average(x, axis), x.mean(axis, where=mask)
np.var(x, axes, ddof=1), np.std(x, axis, keepdims=keep), np.var(x, correction=0.5) if keep else np.var(x, where=mask)
np.nansum(x, axes), np.nanprod(v[:5]), np.nanmean(x, axis)
np.nanvar(x, axes, ddof=1), np.nanstd(x, keepdims=keep)
np.cumsum(x, axis), x.cumsum(), np.nancumsum(x), np.cumsum(x, dtype=complex), np.add.accumulate(v)
np.cumprod(v[:5]), np.nancumprod(a[:4], 0), np.multiply.accumulate(a[:, :3], 1)
np.cumulative_sum(x, axis=axis, include_initial=keep), np.cumulative_prod(v[:4], include_initial=keep)
np.subtract.reduce(x, axis), np.subtract.accumulate(v)
np.hypot.reduce(x.real.astype(float), axes), np.logaddexp.accumulate(v.real.astype(float))
np.median(x.real, axes, keepdims=keep)
np.nanmedian(x.real, axis) if x.size else 0
(np.quantile(x.real, 0.25, axes, keepdims=keep), np.percentile(x.real, [10, 50, 100], axis)) if x.size else 0
(np.nanquantile(x.real, [0, 0.5], axis), np.nanpercentile(x.real, 75)) if x.size and x.ndim else 0
[np.quantile(v.real, [0.1, 0.5], method=name) for name in ("lower", "higher", "midpoint", "nearest")] if v.size else 0
np.quantile(v.real * 1, k / 2) if v.size else 0
np.average(t, (1, 2, 0), abs(t).transpose(1, 2, 0) + 1, True) if t.size else 0
(np.average(x, axes, abs(y) + 1, keep), np.average(a, 0, n + 1, keepdims=keep)) if x.size * a.size else 0
(np.cov(a), np.cov(a, rowvar=False, bias=keep), np.cov(v, w, ddof=0, fweights=n + 1, aweights=n + 0.5)) if a.size else 0
np.corrcoef(v, w) if v.size else 0
np.allclose(x, y), np.isclose(x, y, atol=0.3)
a @ b, np.matmul(t, b), np.linalg.matmul(a.T, t), v @ a, t @ u, v @ w
t @ t.mT, t[:, None] @ t.mT[None], t.mT @ t[:1], a[::-1, ::2] @ b[::2]
x @ y
np.dot(a, b), np.dot(t, b), v.dot(t), np.dot(v, w), np.dot(x, 2), np.inner(a, t), np.vdot(x, y)
np.tensordot(t, a), np.linalg.tensordot(t, b, axes=([2], [0])), np.tensordot(v, u, 0)
np.vecdot(a, u), np.linalg.vecdot(t, a, axis=-2), np.outer(x, v), np.linalg.outer(v, u)
np.einsum("ij,jk", a, b), np.einsum("ii", s), np.einsum("ii->i", s)
np.einsum("bij,jk,i->kb", *(np.nan_to_num(each, posinf=2, neginf=-2) for each in (t, b, v)))
np.einsum("...j,...j->...", t, a), np.einsum("bij,bkj->ikb", t, t), np.einsum("i...", t), np.einsum("i,j", v, u)
np.einsum("ij,ij->j", a, b)
(np.cross(a[:, :3], u[:3]), np.linalg.cross(u[:3], a[:, :3])) if len(u) > 2 else 0
np.trace(a, k), t.trace(0, 1, 2), np.trace(s, dtype=complex)
np.linalg.norm(x), np.linalg.norm(x, axis=axis, keepdims=keep), np.linalg.norm(v, k), np.linalg.norm(v, np.inf)
np.linalg.norm(a, 1), np.linalg.norm(t, np.inf, (2, 1))
np.linalg.matrix_norm(t), np.linalg.vector_norm(x, axis=axes, ord=3)
np.gradient(x), np.gradient(x, 0.5, axis=axis)
len(a) > 1 and np.gradient(a, np.cumsum(n + 1), axis=0, edge_order=1 + keep), np.gradient(v, 2, edge_order=2)
np.trapezoid(x, dx=0.5, axis=axis), np.trapezoid(a, np.cumsum(n), axis=0)
np.interp(x.real, np.cumsum(n + 1) / 2 - 2, v), np.interp(x.real, [0, 1], [2, 5], -1, 7)
np.polyval(v[:4], x), np.polyval([2, 0.5, -1], x)
np.convolve(v, u), np.convolve(v, u, "same"), np.convolve(v, u, "valid")
np.correlate(v, u), np.correlate(v, u, "same"), np.correlate(v, u, "full")
np.linspace(k, 2, len(v)), np.linspace(0, 9, len(v), keep, dtype=int)
np.linspace(v, w, 4, axis=1), np.linspace(0, 1, 5, retstep=True)
np.angle(x), np.angle(x, True), abs(x), x * y, x / y, x * 0.5j, x**2
np.sign(x), np.reciprocal(x + 0.0)
np.logaddexp2(x, y)
(abs(x) + 0.5) ** y, (x + 0.25j) ** 0.5, (x + 0.25j) ** (y / 4)
special.erf(x.real), special.erfc(x.real), special.expit(x.real), special.gammaln(x.real)
"""

# Statements, whose arguments are compared afterwards.
WRITES = """
x += y
x[...] = 2; x *= x
x[mask] = 3
x[mask] = y.real[mask] > 0
x[mask] += x[mask]
x[mask] = (np.arange(mask.sum()) % 3)
v[1:] = v[:-1]
v[::-1] = v
v[1:-1] += v[2:]; v[0] = v[-1]; r = v * 2
v[::2] = 1; v[1::3] = v[:1]
a[0] = a[-1]; a[:, k] = 1; r = a.T
a[1:, :-1][::2].T[0] = 1; r = a[::-1].copy()
s += s.T
r = v.copy(); v[:] = 1
r = v[0], v[-1]; v[0], v[-1] = v[-1], v[0]
r = a[0]; a += a; r = r.copy()
v[i] = np.arange(len(i)) % 5
a[i] = u.real > 0; t[:, i, 0] = 1
s[i, i] = 1; s[n > 1] = 0; s[:, n == 0] += s[:1, :1]
a[n[0]][:1] = 1; a[n[-1], n[0]] = 0
r = a.copy(); r.reshape(-1)[::2] = 1; r.ravel()[:1] = 0
r = np.zeros(v.shape, v.dtype); r[1:] = v[:-1]; r[:2] += v[:2]
r = np.add(x, y, out=x) is x
np.multiply(x, y, x, where=mask, casting="unsafe")
np.sum(a, axis=1, out=v); np.cumsum(v, out=v)
np.add.at(v, i, v[i])
np.subtract.at(v, i, 1); np.maximum.at(s, (i, i), s[i, i[::-1]])
r = v[i].copy(); np.bitwise_xor.at(v, i % len(v), r) if len(v) else 0
np.copyto(x, y, where=mask)
np.fill_diagonal(a, 1); v.fill(1)
v.sort(); a.sort(0)
x.real[...] = 1; x.real *= x.real
x.imag = 2
np.einsum("ij->ji", a)[:1] = 1
r = a[np.array(0)]; r += r
np.nan_to_num(x, copy=False)
"""


def cases(text):
    return text.strip().splitlines()


def names_in(text):
    return sorted(set(re.findall(r"(?<![\w.\"])([xyvwuabstink]|mask|axis|axes|keep)\b(?![=\"])", text)))


def run_draws(text, function, backend, *, edges, ulps, forms=random_numpy.FORMS):
    compiled = tracefuse.jit(function, backend=backend)
    results = 0
    for draw in range(DRAWS[backend] * MORE):
        rng = np.random.default_rng([zlib.crc32(f"{backend} {text}".encode()), draw])
        args = random_numpy.operands(rng, names_in(text), edges, forms)
        described = repr(dict(zip(names_in(text), args, strict=True)))
        try:
            results += random_numpy.check(function, compiled, args, ulps)
        except BaseException as error:
            error.add_note(f"draw {draw}: {described}")
            raise
    assert backend != "reference" or results >= 4, "too few draws get past NumPy's errors"


def function_of(text):
    function = expression(f"({text})", *names_in(text))
    function.__globals__["special"] = scipy.special
    return function


@pytest.mark.parametrize("text", cases(EXACT))
def test_exact_functions(backend, text):
    run_draws(text, function_of(text), backend, edges="all", ulps=0)


@pytest.mark.parametrize("text", cases(ROUNDED))
def test_rounded_functions(backend, text):
    run_draws(text, function_of(text), backend, edges="special", ulps=32)


@pytest.mark.parametrize("text", cases(WRITES))
def test_writes(backend, text):
    scope = {"np": np}
    exec(f"def statements({', '.join(names_in(text))}):\n r = None; {text}; return r", scope)
    run_draws(text, scope["statements"], backend, edges=None, ulps=0, forms=random_numpy.WRITABLE_FORMS)


def test_no_function_is_left_out():
    tested = {eval(name) for name in re.findall(r"\bnp(?:\.\w+)+", EXACT + ROUNDED + WRITES)}
    assert set(NUMPY_FUNCTIONS) - tested == set()


@pytest.mark.parametrize("last", [8, 9])
def test_the_gradient_skips_a_nan_only_at_even_coordinates(same, last):
    same(np.gradient, np.array([1, 2, np.nan, 5, 7]), np.array([0.0, 2, 4, 6, last]), ulps=8)


def test_the_gradient_of_booleans_at_uneven_coordinates(same):
    same(lambda f, x: np.gradient(f, x, edge_order=2), np.array([True, False, True]), np.array([0, 1, 3]), ulps=8)


@pytest.mark.parametrize("bounds", [(17 * 10**17, 17 * 10**17 + 9, 2), (0, 2**62, 2**58), (2**62, 0, -(2**59))])
def test_a_range_of_huge_integers(same, bounds):
    same(lambda *given: np.arange(*given), *bounds)


@pytest.mark.parametrize("text", cases(EXACT) + cases(ROUNDED))
def test_functions_of_lazy_arrays(text):
    is_exact = text in cases(EXACT)
    function = function_of(text)
    compiled = tracefuse.jit(function, backend="reference")

    def on_lazy_arrays(*args):
        return compiled(*(tracefuse.lazy(each, chunk_bytes=24) if type(each) is np.ndarray else each for each in args))

    for draw in range(8 * MORE):
        rng = np.random.default_rng([zlib.crc32(text.encode()), draw])
        args = random_numpy.operands(rng, names_in(text), "all" if is_exact else "special")
        random_numpy.check(function, on_lazy_arrays, args, 0 if is_exact else 32)
