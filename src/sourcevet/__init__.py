"""Find the data sources that contradict the majority, and train without them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sourcevet._notebook import ShownAsHtml

if TYPE_CHECKING:
    from sourcevet import adversaries as adversaries
    from sourcevet import files as files
    from sourcevet import model as model
    from sourcevet import pac as pac
    from sourcevet import report as report
    from sourcevet._audit import audit as audit
    from sourcevet._errors import InputError as InputError
    from sourcevet._estimators import VettedClassifier as VettedClassifier
    from sourcevet._estimators import VettedRegressor as VettedRegressor
    from sourcevet._gate.run import check as check
    from sourcevet._result import Audit as Audit
    from sourcevet._result import Check as Check
    from sourcevet._result import Finding as Finding
    from sourcevet._result import NoMajorityError as NoMajorityError
    from sourcevet._result import SourceAudit as SourceAudit

# Names load on first use, so that `sourcevet --help` does not wait for scikit-learn.
_SUBPACKAGES = ("adversaries", "files", "model", "pac", "report")
_HOMES = {
    "audit": "_audit",
    "check": "_gate.run",
    "Audit": "_result",
    "Check": "_result",
    "SourceAudit": "_result",
    "Finding": "_result",
    "InputError": "_errors",
    "NoMajorityError": "_result",
    "VettedClassifier": "_estimators",
    "VettedRegressor": "_estimators",
}
__all__ = [*_HOMES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"sourcevet.{name}")
    if name in _HOMES:
        return getattr(import_module(f"sourcevet.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'sourcevet' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


ShownAsHtml.renderer = lambda result: __getattr__("report").inline(result)
