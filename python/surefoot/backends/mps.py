"""Apple's GPUs, for which Surefoot has no back end."""


def is_built() -> bool:
    """Whether this build can drive one."""
    return False


def is_available() -> bool:
    """Whether one can be used."""
    return False
