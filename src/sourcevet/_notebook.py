"""How a result shows in a notebook, without the results knowing of the report."""

from collections.abc import Callable
from typing import Any, ClassVar


class ShownAsHtml:
    """`renderer` is set by the top-level package, which is above the results and the report."""

    renderer: ClassVar[Callable[[Any], str]]

    def _repr_html_(self) -> str:
        return ShownAsHtml.renderer(self)
