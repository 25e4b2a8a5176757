"""Prints DuckDB's best milliseconds from CSV to Parquet, and from typed Parquet to CSV.

Starting Python and DuckDB is not counted.
"""

import os
import sys
import time

import duckdb

csv, parquet, runs = sys.argv[1:]
for source, output in [(f"read_csv('{csv}')", "duck.parquet"), (f"'{parquet}'", "duck.csv")]:
    times = []
    for _ in range(int(runs)):
        connection = duckdb.connect()
        start = time.perf_counter()
        connection.sql(f"copy (from {source}) to '{output}'")
        times.append(time.perf_counter() - start)
        os.remove(output)
    print(min(times) * 1e3)
