"""Compiling and inspecting fused kernels."""

__all__: list[str] = []
