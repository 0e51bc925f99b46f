"""Displays and the athlete's report."""

from ._agreement import BlandAltmanDisplay, PredictionDisplay
from ._exploration import CorrelationDisplay, MissingnessDisplay
from ._group_importance import GroupImportanceDisplay
from ._model_comparison import ModelComparisonDisplay
from ._report import write_report
from ._rpe_confusion import RPEConfusionDisplay
from ._rpe_timeline import RPETimelineDisplay
from ._threshold_display import ThresholdDisplay

__all__ = [
    "BlandAltmanDisplay",
    "CorrelationDisplay",
    "GroupImportanceDisplay",
    "MissingnessDisplay",
    "ModelComparisonDisplay",
    "PredictionDisplay",
    "RPEConfusionDisplay",
    "RPETimelineDisplay",
    "ThresholdDisplay",
    "write_report",
]
