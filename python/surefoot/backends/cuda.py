"""The switches of CUDA's matmul and attention kernels. They cannot change a result on the CPU."""

import contextlib
from collections.abc import Callable, Iterator

from surefoot import _C, _checks, _gpu_settings


class _Matmul:
    """Whether float32 products on a GPU may use TF32. The other switches only permit, and sums
    are never of less than float32."""

    allow_tf32 = _gpu_settings.switch("matmul_tf32", "allow_tf32")
    fp32_precision = _gpu_settings.precision("matmul_tf32")
    allow_fp16_accumulation = False
    allow_fp16_reduced_precision_reduction = allow_bf16_reduced_precision_reduction = True


matmul = _Matmul()
_allowed: dict[str, bool] = {}


def is_built() -> bool:
    """Whether this build can drive a CUDA GPU."""
    return _C._cuda_built_version() != 0


def _apply() -> None:
    """cuDNN's kernel is the only fused one, and the composed form must always stay allowed."""
    fused = (is_on for kernel, is_on in _allowed.items() if kernel != "math")
    _gpu_settings.change("cudnn_attention", any(fused))


def _attention_switch(kernel: str) -> tuple[Callable[[bool], None], Callable[[], bool]]:
    _allowed[kernel] = True

    def enable(enabled: bool) -> None:
        _allowed[kernel] = _checks.flag(enable.__name__, "enabled", enabled)
        _apply()

    def is_enabled() -> bool:
        return _allowed[kernel]

    enable.__name__ = enable.__qualname__ = f"enable_{kernel}_sdp"
    enable.__doc__ = f"Record whether attention on a GPU may use the `{kernel}` kernel."
    is_enabled.__name__ = is_enabled.__qualname__ = f"{kernel}_sdp_enabled"
    is_enabled.__doc__ = f"What was last given to `{enable.__name__}`."
    return enable, is_enabled


enable_flash_sdp, flash_sdp_enabled = _attention_switch("flash")
enable_math_sdp, math_sdp_enabled = _attention_switch("math")
enable_mem_efficient_sdp, mem_efficient_sdp_enabled = _attention_switch("mem_efficient")
enable_cudnn_sdp, cudnn_sdp_enabled = _attention_switch("cudnn")


@contextlib.contextmanager
def sdp_kernel(
    enable_flash: bool = True,
    enable_math: bool = True,
    enable_mem_efficient: bool = True,
    enable_cudnn: bool = True,
) -> Iterator[None]:
    """A context within which the attention switches have these values."""
    before = dict(_allowed)
    try:
        enable_flash_sdp(enable_flash)
        enable_math_sdp(enable_math)
        enable_mem_efficient_sdp(enable_mem_efficient)
        enable_cudnn_sdp(enable_cudnn)
        yield
    finally:
        _allowed.update(before)
        _apply()
