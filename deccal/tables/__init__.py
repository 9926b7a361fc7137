"""Tables as people have them, read into arrays and written back with results.

open_table, read_table → Table → extract, stream_forecasts → Dataset → jobs → write_table
"""
