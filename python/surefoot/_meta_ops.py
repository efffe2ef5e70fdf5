"""Ops that users write as inline code."""

__all__: list[str] = []
