"""The device on which new tensors are made."""

__all__: list[str] = []
