"""Numbers and labels as the reader sees them."""

import math
from typing import Any

import numpy as np


def known(number: Any) -> bool:
    """JSON stores a number that is not finite as text, such as "nan"."""
    return number is not None and math.isfinite(float(number))


def score(quality: float) -> str:
    return f"{quality:.2f}" if known(quality) else "unknown"


def share(part: float) -> str:
    """A whole percentage that never rounds some to none, or most to all."""
    if 0 < part < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < part < 1 else f"{part:.0%}"


def along(part: float) -> str:
    """A place along an axis, as an SVG length."""
    return f"{min(100, max(0, 100 * float(part))):.1f}%"


def label_text(label: object) -> str:
    """A predicted amount has more digits than mean anything."""
    if isinstance(label, float | np.floating):
        return f"{label:.0f}" if 1e3 <= abs(float(label)) < 1e15 else f"{label:.4g}"
    if isinstance(label, tuple):
        return ", ".join(map(str, label)) or "(no tag)"
    return "" if label is None else str(label)
