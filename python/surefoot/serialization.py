"""Checkpoint files."""

__all__: list[str] = []
