"""Mixed precision."""

__all__: list[str] = []
