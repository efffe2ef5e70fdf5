"""Switches that scripts set in passing."""

__all__: list[str] = []
