"""The names from `typing` that older scripts import from here."""

from typing import Any, Dict, List, Optional, Tuple, Union  # noqa: F401, UP035

__all__: list[str] = []
