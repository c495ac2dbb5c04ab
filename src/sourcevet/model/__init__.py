"""The default model, a risk certificate for any model, and a file to keep a vetted model in."""

from sourcevet._learn.certificate import Certificate, certify
from sourcevet.model._default import DefaultClassifier, DefaultRegressor
from sourcevet.model._file import SavedModel, load, save
from sourcevet.model._predictor import Predictor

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
