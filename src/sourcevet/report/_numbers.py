"""Numbers as the reader sees them."""

import math


def score(quality: float) -> str:
    # JSON stores a missing quality as the text "nan".
    return f"{float(quality):.2f}" if math.isfinite(float(quality)) else "unknown"


def share(part: float) -> str:
    """A whole percentage that never rounds some to none, or most to all."""
    if 0 < part < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < part < 1 else f"{part:.0%}"


def along(part: float) -> str:
    """A place along an axis, as an SVG length."""
    return f"{min(100, max(0, 100 * float(part))):.1f}%"
