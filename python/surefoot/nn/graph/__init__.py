"""Static graphs: a whole step, recorded once and replayed without Python."""

from surefoot.nn.graph._config import GraphConfig
from surefoot.nn.graph._graph import Graph
from surefoot.nn.graph._saved import SavedGraph

__all__ = ["Graph", "GraphConfig", "SavedGraph"]
