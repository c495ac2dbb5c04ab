"""An audit or a check as one self-contained HTML page, for a browser, a printer or a notebook."""

from sourcevet.report._page import inline, render
from sourcevet.report._rows import RowLookup

__all__ = ["RowLookup", "inline", "render"]
