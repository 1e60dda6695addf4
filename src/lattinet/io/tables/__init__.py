"""Tables in and out.

A format's module turns a file into chunks of cells. `kinds` and `columns` decide which columns a
model gets, `numbers` and `labels` convert them, and `reader` strings those steps together.
"""
