"""A graph as a picture."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tracefuse import _core


class Pictured:
    """A notebook shows it as its graph."""

    def _pictured(self) -> _core.Graph | _core.Program:
        raise NotImplementedError

    def to_dot(self) -> str:
        """The graph in Graphviz's language. A program's is grouped by kernel and coloured by back end."""
        return self._pictured().to_dot()

    def to_svg(self) -> str:
        """The same as a picture, which needs no Graphviz."""
        return self._pictured().to_svg()

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def _repr_html_(self) -> str:
        return f'<div style="max-height: 40em; overflow: auto">{self.to_svg()}</div>'
