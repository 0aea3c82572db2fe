import pytest

pytest.register_assert_rewrite("oracle")

from oracle import compare_with_eager  # noqa: E402


@pytest.fixture(params=["cpu", "reference"])
def backend(request):
    return request.param


@pytest.fixture
def same(backend):
    """Asserts that a function gives eager's types and values under jit, or raises where eager does."""
    return lambda function, *args, **options: compare_with_eager(function, args, backend, **options)
