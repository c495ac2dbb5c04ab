"""An audit as one self-contained HTML page, for a browser, a printer or a notebook."""

from sourcevet.report._examples import RowLookup
from sourcevet.report._page import inline, render

__all__ = ["RowLookup", "inline", "render"]
