"""Checks of the numbers that users pass."""

from numbers import Integral, Real

from sourcevet._errors import InputError
from sourcevet._majority import bare_majority
from sourcevet._wording import count


def check_share(name: str, value: float) -> None:
    if not (isinstance(value, Real) and 0 < value < 1):
        raise InputError(f"`{name}` must lie between 0 and 1, such as 0.05, but it is {value!r}.")


def check_whole(name: str, value: int, least: int = 1, most: int | None = None) -> None:
    if not isinstance(value, Integral) or value < least or (most is not None and value > most):
        allowed = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        raise InputError(f"`{name}` must be a whole number {allowed}, but it is {value!r}.")


def check_minority(corrupt: int, sources: int) -> None:
    check_whole("corrupt", corrupt, least=0)
    most = sources - bare_majority(sources)
    if corrupt > most:
        raise InputError(
            f"Theorem 1 needs more than half of the sources to be clean. Of "
            f"{count(sources, 'source')}, at most {most:,} may be corrupt, not {corrupt:,}."
        )
