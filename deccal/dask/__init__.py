"""Audit, calibrate, predict, decide, update and backtest on a Dask cluster. Needs the extra `dask`."""

from importlib.util import find_spec

if _absent := [name for name in ("dask", "distributed", "pandas", "pyarrow") if find_spec(name) is None]:
    raise ModuleNotFoundError(
        f'deccal.dask needs {", ".join(_absent)}. Install deccal with its extra: pip install ".[dask]"', name=_absent[0]
    )

from deccal.dask.functions import audit, backtest, calibrate, decide, predict, update
from deccal.dask.roles import columns

__all__ = ["audit", "backtest", "calibrate", "columns", "decide", "predict", "update"]
