"""Keeps the tests' compiled kernels out of the user's own cache, and hides any GPU."""

import pytest


@pytest.fixture(autouse=True, scope="session")
def _kernel_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SUREFOOT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("CUDA_VISIBLE_DEVICES", "")  # a GPU has its own tests, in tests/cuda
        yield
