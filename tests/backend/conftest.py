import pytest

from fastnn.backend import native_backends


@pytest.fixture(params=native_backends())
def native(request):
    return native_backends()[request.param]
