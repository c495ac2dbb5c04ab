"""Simulated corruptions of a table, to measure what an audit catches.

An adversary (`FixedSet` or `FlexibleSet`) says which sources are taken over, and a corruption says
what they deliver:

    sources = deal(len(y), 10)
    attacked = FixedSet(Flip(0.3), bad=[0, 1]).attack(X, y, sources)
    audit(attacked.X, attacked.y, attacked.sources).rejected  # compare with attacked.bad
"""

from sourcevet.adversaries._disguises import Both, Lapse, Repeat, Tilt, WildValue
from sourcevet.adversaries._features import Backdoor, UnitMistake
from sourcevet.adversaries._informed import Frame, Puppets, Push, Widen
from sourcevet.adversaries._labels import (
    Custom,
    Flip,
    Negate,
    Noise,
    Offset,
    OneWay,
    Rescale,
    Shuffle,
    Subgroup,
)
from sourcevet.adversaries._lower_bounds import Cancel, Mirror, TwoPoints
from sourcevet.adversaries._models import (
    Adversary,
    Attacked,
    FixedSet,
    FlexibleSet,
    cleanest,
    deal,
    largest,
)
from sourcevet.adversaries._outcomes import StressTest, Trial
from sourcevet.adversaries._scene import Corruption, Forgery, Scene
from sourcevet.adversaries._stress import standard_corruptions, stress

__all__ = [
    "Adversary",
    "Attacked",
    "Backdoor",
    "Both",
    "Cancel",
    "Corruption",
    "Custom",
    "FixedSet",
    "FlexibleSet",
    "Flip",
    "Forgery",
    "Frame",
    "Lapse",
    "Mirror",
    "Negate",
    "Noise",
    "Offset",
    "OneWay",
    "Puppets",
    "Push",
    "Repeat",
    "Rescale",
    "Scene",
    "Shuffle",
    "StressTest",
    "Subgroup",
    "Tilt",
    "Trial",
    "TwoPoints",
    "UnitMistake",
    "Widen",
    "WildValue",
    "cleanest",
    "deal",
    "largest",
    "standard_corruptions",
    "stress",
]
