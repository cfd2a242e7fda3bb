import pytest

from fastnn.backend import native_backends

VARIANTS = [
    (name, variant) for name, kernels in native_backends().items() for variant in kernels.gemm_variants()
]


@pytest.fixture(params=VARIANTS, ids="-".join)
def native(request):
    """Each instruction set of this processor, with each variant of its matrix product."""
    name, variant = request.param
    kernels = native_backends()[name]
    kernels.use_gemm_variant(variant)
    yield kernels
    kernels.use_gemm_variant(kernels.gemm_variants()[0])
