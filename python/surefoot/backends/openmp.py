"""OpenMP, which Surefoot does not use."""


def is_available() -> bool:
    """Whether OpenMP is in use."""
    return False
