"""Static graphs: a whole step, recorded once and replayed without Python."""

from surefoot.nn.graph._config import GraphConfig
from surefoot.nn.graph._graph import Graph

__all__ = ["Graph", "GraphConfig"]
