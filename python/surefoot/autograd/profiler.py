"""The older home of `surefoot.profiler`."""

from surefoot.profiler import record_function

__all__ = ["record_function"]
