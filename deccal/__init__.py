"""Decision calibration: audit a forecast, repair it, and decide with it, for any loss."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deccal.assembly.config import Config
    from deccal.assembly.losses import loss
    from deccal.assembly.registry import Registry, hookimpl
    from deccal.core.errors import ConfigError, DeccalError, DeccalWarning, InputError, ModelFileError, PluginError
    from deccal.core.summary import Promise, PromiseRecord, Summary
    from deccal.deciding.losses import Loss
    from deccal.evaluation.auditing.audit import audit
    from deccal.evaluation.monitoring.monitor import Monitor, monitor
    from deccal.forecasts.continuous import Parametric, Quantiles
    from deccal.forecasts.ensembles import Point, Samples
    from deccal.forecasts.forecast import Forecast
    from deccal.forecasts.labels import Labels
    from deccal.forecasts.probabilities import Probabilities
    from deccal.models.backtesting.backtest import backtest
    from deccal.models.calibrate import calibrate
    from deccal.models.model import Model, load
    from deccal.protocols import Kernel
    from deccal.report.backtest import Backtest
    from deccal.report.report import Report
    from deccal.report.update import Update

__all__ = [
    "Backtest",
    "Config",
    "ConfigError",
    "DeccalError",
    "DeccalWarning",
    "Forecast",
    "InputError",
    "Kernel",
    "Labels",
    "Loss",
    "Model",
    "ModelFileError",
    "Monitor",
    "Parametric",
    "PluginError",
    "Point",
    "Probabilities",
    "Promise",
    "PromiseRecord",
    "Quantiles",
    "Registry",
    "Report",
    "Samples",
    "Summary",
    "Update",
    "audit",
    "backtest",
    "calibrate",
    "hookimpl",
    "load",
    "loss",
    "monitor",
]

if not TYPE_CHECKING:
    _MODULES = (
        "assembly.config",
        "assembly.losses",
        "assembly.registry",
        "core.errors",
        "core.summary",
        "deciding.losses",
        "evaluation.auditing.audit",
        "evaluation.monitoring.monitor",
        "forecasts.continuous",
        "forecasts.ensembles",
        "forecasts.forecast",
        "forecasts.probabilities",
        "models.backtesting.backtest",
        "models.calibrate",
        "models.model",
        "protocols",
        "report.report",
        "report.update",
        "forecasts.labels",
    )

    def __getattr__(name):
        """The names above load on first use, so that the command line can answer Ctrl-C while NumPy loads."""
        if name in __all__ or name == "protocols":
            for module in _MODULES:
                found = vars(importlib.import_module(f"deccal.{module}"))
                globals().update({each: found[each] for each in __all__ if each in found})
        if name not in globals():
            raise AttributeError(f"module 'deccal' has no attribute {name!r}")
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})
