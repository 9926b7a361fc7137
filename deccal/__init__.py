"""Decision calibration: audit a forecast, repair it, and decide with it, for any loss."""

from deccal.assembly.config import Config
from deccal.assembly.losses import loss
from deccal.assembly.registry import Registry, hookimpl
from deccal.auditing.audit import audit
from deccal.base.errors import ConfigError, DeccalError, DeccalWarning, InputError, ModelFileError, PluginError
from deccal.deciding.losses import Loss
from deccal.fitting.summary import Summary
from deccal.forecasts.continuous import Parametric, Quantiles
from deccal.forecasts.ensembles import Point, Samples
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.probabilities import Probabilities
from deccal.models.calibrate import calibrate
from deccal.models.model import Model, load
from deccal.monitoring.monitor import Monitor, monitor
from deccal.protocols import Kernel
from deccal.report.report import Report

__all__ = [
    "Config",
    "ConfigError",
    "DeccalError",
    "DeccalWarning",
    "Forecast",
    "InputError",
    "Kernel",
    "Loss",
    "Model",
    "ModelFileError",
    "Monitor",
    "Parametric",
    "PluginError",
    "Point",
    "Probabilities",
    "Quantiles",
    "Registry",
    "Report",
    "Samples",
    "Summary",
    "audit",
    "calibrate",
    "hookimpl",
    "load",
    "loss",
    "monitor",
]
