"""Check and read the small arguments that many functions share: shares, counts, seeds and ids."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from sourcevet._errors import InputError


def check_share(name: str, value: float) -> None:
    if not (isinstance(value, Real) and 0 < value < 1):
        raise InputError(f"`{name}` must lie between 0 and 1, such as 0.05, but it is {value!r}.")


def check_whole(name: str, value: int, least: int = 1, most: int | None = None) -> None:
    if not isinstance(value, Integral) or value < least or (most is not None and value > most):
        allowed = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise InputError(f"`{name}` must be a whole number {allowed}, but it is {value!r}.")


def as_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(2**31 - 1))
    check_whole("random_state", random_state, least=0, most=2**32 - 1)
    return int(random_state)


def own_stream(seed: int, purpose: str) -> np.random.Generator:
    """Random numbers that are independent of the user's data, even if that came from this seed."""
    return np.random.default_rng([seed, *purpose.encode()])


def as_ids(given: Any) -> list[Any]:
    """None, one id or several, as a list."""
    if given is None:
        return []
    return list(given) if pd.api.types.is_list_like(given) else [given]


def drawn_seed(random_state: Any) -> int:
    """A whole number, with room for the few that are added to it."""
    return int(np.random.RandomState(as_seed(random_state)).randint(2**31 - 10))
