"""MKL, which Surefoot does not use."""


def is_available() -> bool:
    """Whether MKL is in use."""
    return False
