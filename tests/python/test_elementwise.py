import itertools

import numpy as np
import pytest
from oracle import DTYPES, FLOATS, INTEGERS, all_pairs, assert_same, eagerly, edge_values, expression

import tracefuse

EXACT_UNARY = """negative positive absolute fabs sign square invert logical_not isnan isinf isfinite signbit floor ceil
trunc rint sqrt deg2rad rad2deg conjugate""".split()
EXACT_BINARY = """add subtract multiply divide floor_divide remainder fmod bitwise_and bitwise_or bitwise_xor left_shift
right_shift logical_and logical_or logical_xor equal not_equal less less_equal greater greater_equal copysign
heaviside""".split()


@pytest.mark.parametrize("name", EXACT_UNARY)
def test_unary_ufuncs_give_numpys_bits(same, name):
    for dtype in DTYPES:
        same(getattr(np, name), edge_values(dtype), zero_signs=True)


@pytest.mark.parametrize("name", EXACT_BINARY)
def test_binary_ufuncs_give_numpys_bits(same, name):
    for dtype in DTYPES:
        same(getattr(np, name), *all_pairs(dtype, dtype), zero_signs=True)


@pytest.mark.parametrize("name", ["minimum", "maximum", "fmin", "fmax"])
def test_extremes_treat_nan_as_numpy_does(same, name):
    for dtype in DTYPES:
        same(getattr(np, name), *all_pairs(dtype, dtype))


@pytest.mark.parametrize("magnitude", ["abs(x)", "np.copysign(x, 1)", "-abs(x)"])
def test_a_magnitude_compared_with_zero(same, magnitude):
    choices = [
        f"np.{name}({operands})" for name in ("minimum", "maximum", "fmin", "fmax") for operands in ("m, 0", "0, m")
    ]
    choices += [f"np.where(np.isnan(m), m, np.where(m {sign} 0, m, 0))" for sign in ("<", "<=", ">", ">=")]
    for choice in choices:
        same(expression(f"(lambda m: {choice})({magnitude})", "x"), edge_values("float64"))


@pytest.mark.parametrize("name", ["add", "divide", "less", "equal", "left_shift", "copysign"])
def test_every_pair_of_dtypes_promotes_as_in_numpy(name):
    function = getattr(np, name)
    compiled = tracefuse.jit(function, backend="reference")
    for first, second in itertools.product(DTYPES, repeat=2):
        operands = all_pairs(first, second)
        try:
            expected = eagerly(function, *operands)
        except TypeError:
            expected = None
        if expected is None:
            with pytest.raises(TypeError):
                compiled(*operands)
        else:
            assert_same(compiled(*operands), expected)


@pytest.mark.parametrize("scalar", [True, 2, -3, 300, 2**40, 2**63, 0.5, np.float32(2), np.float64(2), np.int8(3)])
@pytest.mark.parametrize("text", ["x + s", "s / x", "x < s", "x == s"])
def test_scalars_promote_alike_as_literals_and_as_arguments(same, text, scalar):
    function = expression(text, "x", "s")
    for dtype in ["bool", "int8", "uint8", "int64", "uint64", "float32"]:
        same(function, edge_values(dtype), scalar)
        same(lambda x: function(x, scalar), edge_values(dtype))


def test_the_square_of_booleans_is_int8_for_a_run_time_exponent_too(same):
    same(lambda x, p: x**p, edge_values("bool"), 2)


@pytest.mark.parametrize("source", DTYPES)
def test_casts_give_numpys_values(same, source):
    values = edge_values(source)
    if source in FLOATS:  # beyond an integer's range, NumPy's result depends on the processor
        values = np.array([0, -0.0, 0.9, -0.9, 1.5, 100.7, 127], source)
    same(lambda x: [x.astype(dtype) for dtype in DTYPES], values)


def test_large_floats_convert_to_wide_integers(same):
    same(lambda x: x.astype("uint64"), np.array([2.0**63, 1.8e19, 2.0**53]))
    same(lambda x: x.astype("int64"), np.array([-(2.0**63), 9e18, -1e10]))


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
@pytest.mark.parametrize("bits", [20, 52, 53, 62])
def test_integer_division_is_exact_beside_a_multiple(same, dtype, bits):
    random = np.random.default_rng(0)
    divisor = (2 ** random.uniform(0, bits - 1, 3000)).astype(dtype)
    multiple = (2**bits - 2) // divisor * divisor
    for dividend in (multiple - 1, multiple, multiple + 1, -multiple):
        same(np.divmod, dividend, divisor)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_powers_wrap_and_refuse_negative_exponents(same, dtype):
    base, exponent = all_pairs(dtype, dtype)
    same(np.power, base, exponent)
    same(np.power, base[exponent >= 0], exponent[exponent >= 0])
    same(lambda x: (x**0, x**2, x**3, x**9), base)
    same(lambda x: x**-1, base)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("exponent", [2, 0.5, -1, 1, 0])
def test_numpys_exact_powers_stay_exact(same, dtype, exponent):
    values = np.concatenate([edge_values(dtype), np.random.default_rng(0).normal(size=500).astype(dtype)])
    same(lambda x: x**exponent, values)
    same(lambda x, p: x**p, values, exponent)


@pytest.mark.parametrize(
    "text",
    [
        "x ** 2",
        "np.where(x > 1, x, 0)",
        "np.where(x, 1.5, x)",
        "np.clip(x, 1, 5)",
        "x.clip(max=3)",
        "np.clip(x, -1000, 1000)",
        "x.round()",
        "np.round(x, 1)",
        "divmod(x, 3)",
        "(np.zeros_like(x), np.full_like(x, 7), np.ones_like(x, dtype=float))",
        "x * [2]",
    ],
)
def test_other_elementwise_functions(same, text):
    for dtype in ["bool", "uint8", "int32", "float32", "float64"]:
        same(expression(text, "x"), edge_values(dtype))
