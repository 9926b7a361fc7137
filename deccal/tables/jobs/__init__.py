"""Each command's work, written once for any source of rows.

`protocols` says what a source offers. `local` reads files in this process, and `deccal.dask.source` reads on a cluster.
The other modules are the jobs: `fit`, `audit`, `extend` (predict and decide), `update`, `monitor` and `backtest`.
"""
