"""Aerobic and anaerobic thresholds from graded tests."""

from ._checks import check_tests
from ._compare import compare_tests
from ._estimate import estimate_thresholds
from ._grids import paper_grid
from ._pivot import pivot_stages
from ._preprocessor import CPETPreprocessor
from ._regressor import ThresholdRegressor
from ._zones import training_zones
from .classical._features import ClassicalFeatures
from .classical._table import classical_thresholds

__all__ = [
    "CPETPreprocessor",
    "ClassicalFeatures",
    "ThresholdRegressor",
    "check_tests",
    "classical_thresholds",
    "compare_tests",
    "estimate_thresholds",
    "paper_grid",
    "pivot_stages",
    "training_zones",
]
