"""Tables as people have them, read into arrays and written back with results.

open_table, read_table → Table → extract, stream_forecasts → Dataset;  write_table
"""

from deccal.tables.columns import FORMS, ClassColumn, Columns, ContextColumn, Form
from deccal.tables.costs import Costs, read_costs
from deccal.tables.dataset import Dataset, extract, extract_forecasts, stream_forecasts
from deccal.tables.options import ReadOptions
from deccal.tables.source import Source, open_table, read_table
from deccal.tables.table import Table
from deccal.tables.writer import refuse_overwrite, write_table

__all__ = [
    "FORMS",
    "ClassColumn",
    "Columns",
    "ContextColumn",
    "Costs",
    "Dataset",
    "Form",
    "ReadOptions",
    "Source",
    "Table",
    "extract",
    "extract_forecasts",
    "open_table",
    "read_costs",
    "read_table",
    "refuse_overwrite",
    "stream_forecasts",
    "write_table",
]
