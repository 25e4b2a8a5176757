"""Prints the best milliseconds of pyarrow, Polars and siltlog to read a table into Arrow.

The arguments are a number of threads, and logs of one table. Each peer reads Parquet with zstd as
pyarrow and as Polars write it, and its best time counts. Files are opened anew each time.
"""

import os
import sys
import time

threads, *logs = sys.argv[1:]
os.environ["POLARS_MAX_THREADS"] = threads

import polars  # noqa: E402
import pyarrow  # noqa: E402
import pyarrow.parquet as parquet  # noqa: E402

import siltlog  # noqa: E402

pyarrow.set_cpu_count(int(threads))
is_threaded = threads != "1"


def ours(log):
    return pyarrow.table(siltlog.read(log, threads=int(threads)))


def best(read, files):
    times = []
    for file in files:
        started, runs = time.perf_counter(), 0
        while runs < 7 or time.perf_counter() - started < 0.2:
            start = time.perf_counter()
            rows = len(read(file))
            times.append(time.perf_counter() - start)
            runs += 1
            assert rows == len(table)
    return min(times) * 1e3


table = ours(logs[0]).combine_chunks()
files = ["pyarrow.parquet", "polars.parquet"]
parquet.write_table(table, files[0], compression="zstd")
polars.DataFrame(table).write_parquet(files[1], compression="zstd")
# This way of reading spares pyarrow its dataset layer.
print(best(lambda file: parquet.ParquetFile(file).read(use_threads=is_threaded), files))
print(best(polars.read_parquet, files))
for log in logs:
    print(best(ours, [log]))
