"""The default model, a risk certificate for any model, and a file to keep a vetted model in."""

from typing import TYPE_CHECKING, Any

from sourcevet._learn.certificate import Certificate, certify
from sourcevet.model._file import load, save
from sourcevet.model._predictor import Predictor
from sourcevet.model._saved import SavedModel

if TYPE_CHECKING:
    from sourcevet.model._default import DefaultClassifier, DefaultRegressor

__all__ = [
    "Certificate",
    "DefaultClassifier",
    "DefaultRegressor",
    "Predictor",
    "SavedModel",
    "certify",
    "load",
    "save",
]


def __getattr__(name: str) -> Any:
    """The estimators load on first use, so that applying a model does not wait for scikit-learn."""
    if name in ("DefaultClassifier", "DefaultRegressor"):
        from sourcevet.model import _default

        return getattr(_default, name)
    raise AttributeError(f"module 'sourcevet.model' has no attribute {name!r}")
