"""Each command's work, written once for any source of rows.

`protocols` says what a source offers. `local` reads files in this process, and `deccal.dask.source` reads on a cluster.
The jobs are `fit`, `audit`, `extend` (predict and decide), `update`, `monitor` and `backtest`. `extension`, `results`,
`losses` and `reading` hold what is done to one batch, wherever it is.
"""
