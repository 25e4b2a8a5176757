"""Checks `silt` against pyarrow, fastavro and mcap: `python formats.py SILT [CLASS]`."""

import csv
import datetime as dt
import io
import json
import math
import os
import subprocess
import sys
import tempfile
import unittest
from decimal import Decimal
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from mcap.reader import make_reader
from mcap_protobuf.decoder import DecoderFactory

SILT = os.path.abspath(sys.argv.pop(1))
POINT = pa.struct(
    [
        pa.field("at", pa.timestamp("s"), nullable=False),
        pa.field("id", pa.binary(2), nullable=False),
        pa.field("cost", pa.decimal128(30, 2), nullable=False),
        pa.field("axes", pa.list_(pa.field("item", pa.date32(), False), 2), nullable=False),
    ]
)


def column(data_type, first, last):
    return pa.array([first, None, last], data_type)


def kept_types():
    """Columns that a log gives back as they are."""
    point = {"at": 5, "id": b"ab", "cost": Decimal("-0.01"), "axes": [1, 2]}
    types = [
        (pa.timestamp("us", "Europe/Paris"), -1, 1_714_521_600_000_001),
        (pa.timestamp("s"), -(10**10), 10**11),
        (pa.timestamp("ms", "UTC"), 0, 1),
        (pa.timestamp("ns"), -(2**63), 2**63 - 1),
        (pa.date32(), -700_000, 19_844),
        (pa.date64(), -86_400_000, 86_400_000),
        (pa.time32("s"), 0, 86_399),
        (pa.time32("ms"), 0, 86_399_999),
        (pa.time64("us"), 0, 1),
        (pa.time64("ns"), 1, 86_399_999_999_999),
        (pa.duration("s"), -5, 5),
        (pa.duration("ns"), -(2**63), 2**63 - 1),
        (pa.decimal32(9, 2), Decimal("-9999999.99"), Decimal("0.01")),
        (pa.decimal64(18, 0), 1 - 10**18, 10**18 - 1),
        (pa.decimal128(18, 4), Decimal("-1.0001"), Decimal("99999999999999.9999")),
        (pa.decimal128(38, 0), 1 - 10**38, 10**38 - 1),
        (pa.decimal256(76, 0), 1 - 10**76, 10**76 - 1),
        (pa.float16(), -65504.0, 2.0**-24),
        (pa.binary(3), b"\0\0\0", b"\x1e\xc0\xff"),
        (pa.null(), None, None),
        (pa.uint64(), 0, 2**64 - 1),
        (pa.float64(), -math.inf, 5e-324),
        (pa.string(), "", "温度"),
        (pa.list_(pa.timestamp("s", "UTC")), [], [1, None]),
        (pa.list_(pa.int16(), 2), [1, None], [3, 4]),
        (pa.list_(POINT), [None], [point, point]),
        (POINT, point, point),
        (pa.struct([pa.field("inner", POINT, False)]), (point,), (point,)),
    ]
    return pa.table({f"c{index}": column(*each) for index, each in enumerate(types)})


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)

    def run_silt(self, arguments):
        command = [SILT, *arguments.split()]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=60)

    def silt(self, arguments):
        run = self.run_silt(arguments)
        self.assertEqual(run.returncode, 0, run.stderr)
        return run.stdout

    def log(self, table, name="t", options=""):
        with pa.ipc.new_file("table.bin", table.schema) as writer:
            writer.write(table)
        self.silt(f"import table.bin -o {name}.silt --force {options}")

    def imported(self, path, options=""):
        self.silt(f"import {path} -o i.silt --force {options}")
        self.silt("export i.silt -o i.arrow --force")
        table = pa.ipc.open_file(Path("i.arrow").read_bytes()).read_all()
        table.validate(full=True)
        return table

    def assert_same(self, found, expected):
        self.assertEqual(found.column_names, expected.column_names)
        for own, other in zip(found.columns, expected.columns, strict=True):
            self.assertEqual(own.type, other.type)
            self.assertTrue(own.equals(other), other.type)


class Tables(Case):
    def test_every_type_goes_through_arrow_and_parquet(self):
        table = kept_types().replace_schema_metadata({"site": "roof", "pandas": "{}"})
        self.log(table, options="--stream kinds")
        for path in ["o.arrow", "o.parquet"]:
            self.silt(f"export t.silt -o {path}")
            back = self.imported(path)
            self.assert_same(back, table)
            metadata = back.schema.metadata
            self.assertEqual((metadata[b"site"], metadata[b"silt.stream"]), (b"roof", b"kinds"))
            self.assertNotIn(b"pandas", metadata)
            self.assertEqual(back.field(0).metadata[b"silt.clock"], b"utc")
        self.assert_same(self.imported("o.parquet", "--ram 30000 --key c20"), table)

        read = pq.read_table("o.parquet")
        for own, other in zip(read.columns, table.columns, strict=True):
            self.assertEqual(pa.types.is_temporal(own.type), pa.types.is_temporal(other.type))
            self.assertTrue(own.equals(other.cast(own.type)), other.type)

    def test_other_layouts_come_back_as_their_values(self):
        days = column(pa.date32(), 1, 2)
        words = column(pa.string(), "a", "more than twelve bytes")
        lists = column(pa.list_(pa.date32()), [1, None], [])
        entry = pa.struct([pa.field("key", pa.string(), False), ("value", pa.date32())])
        entries = pa.list_(pa.field("item", entry, False))
        parts = [("months", pa.int32()), ("days", pa.int32()), ("nanoseconds", pa.int64())]
        interval = pa.struct([pa.field(*part, False) for part in parts])
        variants = pa.struct(
            [pa.field("variant", pa.string(), False), ("d", days.type), ("w", words.type)]
        )
        wide = column(pa.list_(pa.int8()), [1] * 5000, [2] * 5000)
        pairs = [
            (words.dictionary_encode(), words),
            (days.dictionary_encode(), days),
            (
                pa.RunEndEncodedArray.from_arrays([2, 3], days[:2]),
                pa.array([1, 1, None], days.type),
            ),
            (words.cast(pa.string_view()), words),
            (words.cast(pa.large_binary()), words.cast(pa.binary())),
            (lists.cast(pa.large_list(days.type)), lists),
            (column(pa.list_view(days.type), [1, None], []), lists),
            (
                column(pa.map_(pa.string(), days.type), [("k", 1)], []),
                column(entries, [("k", 1)], []),
            ),
            (
                column(pa.month_day_nano_interval(), (1, 2, 3), (-1, 0, 0)),
                column(interval, (1, 2, 3), (-1, 0, 0)),
            ),
            (
                pa.UnionArray.from_sparse(
                    pa.array([0, 1, 1], pa.int8()), [days, words], ["d", "w"]
                ),
                column(variants, ("d", 1, None), ("w", None, words[2].as_py())),
            ),
            (column(pa.list_(pa.int8(), 5000), [1] * 5000, [2] * 5000), wide),
        ]
        given, expected = (
            pa.table({f"c{index}": pair[side] for index, pair in enumerate(pairs)})
            for side in (0, 1)
        )
        self.log(given)
        self.assert_same(self.imported("table.bin"), expected)

    def test_compressed_files_of_many_batches(self):
        rows = range(9000)
        table = pa.table({"n": rows, "days": pa.array([[n] for n in rows], pa.list_(pa.date32()))})
        for codec in ["snappy", "gzip", "brotli", "lz4", "zstd"]:
            pq.write_table(table, "in", compression=codec, row_group_size=5000)
            self.assert_same(self.imported("in"), table)
        for new, codec in [(pa.ipc.new_file, "lz4"), (pa.ipc.new_stream, "zstd")]:
            with new("in", table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as out:
                out.write(table)
            self.assert_same(self.imported("in"), table)

    def test_a_table_without_rows_keeps_its_schema(self):
        table = kept_types()[:0]
        self.log(table)
        self.silt("export t.silt -o o.parquet")
        self.assert_same(self.imported("o.parquet"), table)

    def test_text_is_read_by_python_and_formulas_are_guarded(self):
        rows = [{"n": 2**64 - 1, "=s": "=1+1"}, {"n": 0, "=s": 'a,"b"\n'}]
        self.log(pa.Table.from_pylist(rows, pa.schema([("n", pa.uint64()), ("=s", pa.string())])))
        self.silt("export t.silt -o o.jsonl")
        self.assertEqual(list(map(json.loads, Path("o.jsonl").read_text().splitlines())), rows)
        for option, guard in [("", "'"), ("--verbatim", "")]:
            self.silt(f"export t.silt -o o.csv --force {option}")
            self.assertEqual(
                list(csv.reader(io.StringIO(Path("o.csv").read_text()))),
                [["n", guard + "=s"], [str(2**64 - 1), guard + "=1+1"], ["0", 'a,"b"\n']],
            )


def avro(fields, rows, **options):
    fields = [{"name": name, "type": kind} for name, kind in fields.items()]
    out = io.BytesIO()
    fastavro.writer(out, {"type": "record", "name": "Row", "fields": fields}, rows, **options)
    return out.getvalue()


class Avro(Case):
    def test_types_and_codecs(self):
        fields = {
            "at": {"type": "long", "logicalType": "timestamp-micros"},
            "day": {"type": "int", "logicalType": "date"},
            "price": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
            "note": ["null", "string"],
            "mode": {"type": "enum", "name": "Mode", "symbols": ["on", "off"]},
            "mac": {"type": "fixed", "name": "Mac", "size": 2},
            "samples": {"type": "array", "items": "double"},
            "tags": {"type": "map", "values": "long"},
            "either": ["null", "long", "string"],
        }
        plain = {
            "at": dt.datetime(2024, 5, 1, 0, 0, 0, 1, dt.timezone(dt.timedelta())),
            "day": dt.date(1969, 12, 31),
            "price": Decimal("-12.34"),
            "note": None,
            "mode": "off",
            "mac": b"\xff\0",
            "samples": [0.1, math.inf],
        }
        variants = [
            (None, None),
            (7, {"variant": "long", "long": 7, "string": None}),
            ("x", {"variant": "string", "long": None, "string": "x"}),
        ] * 5
        rows = [{**plain, "tags": {"k": 1}, "either": given} for given, _ in variants]
        tags = [{"key": "k", "value": 1}]
        expected = [{**plain, "tags": tags, "either": read} for _, read in variants]
        for codec in ["null", "deflate", "snappy", "bzip2", "xz", "zstandard"]:
            data = avro(fields, rows, codec=codec, sync_interval=150, metadata={"site": "roof"})
            Path("in").write_bytes(data)
            table = self.imported("in")
            self.assertEqual(table.to_pylist(), expected)
            self.assertEqual(table.schema.metadata[b"site"], b"roof")


class Damage(Case):
    def files(self):
        table = pa.table({"n": range(40), "s": [["word", None]] * 40})
        parquet = io.BytesIO()
        pq.write_table(table, parquet, write_page_checksum=True)
        yield parquet.getvalue()
        for new in [pa.ipc.new_file, pa.ipc.new_stream]:
            out = io.BytesIO()
            with new(out, table.schema) as writer:
                writer.write_table(table, max_chunksize=20)
            yield out.getvalue()
        fields = {"n": "long", "s": {"type": "array", "items": ["null", "string"]}}
        yield avro(fields, table.to_pylist(), sync_marker=b"S" * 16)

    def refuses(self, data):
        Path("in").write_bytes(data)
        run = self.run_silt("import in -o out.silt")
        self.assertEqual(run.returncode, 1, run.stderr)
        self.assertIn("cut short or damaged", run.stderr)
        self.assertEqual(os.listdir(), ["in"])
        return run.stderr

    def test_a_cut_is_an_error(self):
        for data in self.files():
            for end in [9, len(data) // 2, -20, -8, -1]:
                self.refuses(data[:end])

    def test_an_avro_block_with_a_wrong_count_is_an_error(self):
        *_, data = self.files()
        at = data.index(b"S" * 16) + 16
        for count in [0, 1, 39, 41]:
            self.refuses(data[:at] + bytes([2 * count]) + data[at + 1 :])

    def test_an_arrow_batch_longer_than_its_file_takes_no_memory(self):
        _, data, *_ = self.files()
        first_batch = data.index(b"\xff" * 4, 12)
        body_len = data.rindex(first_batch.to_bytes(8, "little")) + 16
        error = self.refuses(data[: body_len + 4] + b"\1" + data[body_len + 5 :])
        self.assertIn("longer than the file", error)

    def test_a_changed_byte_never_panics(self):
        for data in self.files():
            for at in range(8, len(data), len(data) // 20):
                Path("in").write_bytes(data[:at] + bytes([data[at] ^ 0xF7]) + data[at + 1 :])
                run = self.run_silt("import in -o out.silt --force")
                self.assertIn(run.returncode, [0, 1], run.stderr)
                self.assertNotIn("panicked", run.stderr)


class Mcap(Case):
    def read(self, logs):
        self.silt(f"export {logs} -o o.mcap")
        data = io.BytesIO(Path("o.mcap").read_bytes())
        reader = make_reader(data, validate_crcs=True, decoder_factories=[DecoderFactory()])
        return reader, list(reader.iter_decoded_messages(log_time_order=False))

    def test_values_survive(self):
        table = pa.table(
            {
                "big": column(pa.uint64(), 2**64 - 1, 0),
                "volts (V)": column(pa.float32(), math.nan, -0.0),
                "raw": column(pa.binary(), b"\xff\0", b""),
                "grid": column(pa.list_(pa.list_(pa.int8())), [[-1, None], None], []),
                "fix": column(pa.struct([("ok", pa.bool_())]), (False,), (None,)),
                "1": column(pa.decimal128(5, 2), Decimal("1.25"), 0),
                "a_b": [1, 2, 3],
                "aB": [4, 5, 6],
            }
        )
        self.log(table.replace_schema_metadata({"site": "roof"}))
        reader, messages = self.read("t.silt")
        full, null, empty = (each.decoded_message for each in messages)
        self.assertEqual((full.big, full.raw, full._1), (2**64 - 1, b"\xff\0", 1.25))
        self.assertTrue(math.isnan(full.volts__V_))
        inner, missing = full.grid.values
        cells = [cell.value if cell.HasField("value") else None for cell in inner.value.values]
        self.assertEqual((cells, missing.HasField("value")), ([-1, None], False))
        self.assertEqual([full.fix.HasField("ok"), empty.fix.HasField("ok")], [True, False])
        self.assertEqual([(f.name, v) for f, v in null.ListFields()], [("a_b", 2), ("aB_2", 5)])
        self.assertEqual(len(empty.ListFields()), table.num_columns)
        self.assertEqual([each.metadata["site"] for each in reader.iter_metadata()], ["roof"])
        self.assertEqual([c.compression for c in reader.get_summary().chunk_indexes], ["zstd"])

    def test_every_type_is_decoded(self):
        self.log(kept_types())
        _, messages = self.read("t.silt")
        last = messages[2]
        self.assertEqual(last.message.publish_time, 1_714_521_600_000_001_000)
        self.assertEqual(last.channel.metadata["c4:silt.type_name"], "date")
        row = last.decoded_message
        self.assertEqual((row.c4, row.c15, row.c17), (19_844, "9" * 38, 2.0**-24))
        self.assertEqual(list(row.c26.axes), [1, 2])

    def test_streams_are_merged_and_a_reboot_does_not_go_back(self):
        schema = pa.schema([pa.field("t", pa.uint32(), False, {"silt.time_unit": "s"})])
        for boot in (1, 2):
            for stream, times in [("imu", [1, 4]), ("gps", [2, 3])]:
                options = f"--stream {stream} --device d --generation {boot}"
                self.log(pa.table([times], schema), f"{boot}{stream}", options)
        _, messages = self.read("1imu.silt 1gps.silt 2imu.silt 2gps.silt")
        self.assertEqual([m.channel.topic for m in messages], ["imu", "gps", "gps", "imu"] * 2)
        self.assertEqual([m.message.log_time / 1e9 for m in messages], list(range(1, 9)))
        self.assertEqual([m.message.publish_time / 1e9 for m in messages], [1, 2, 3, 4] * 2)


if __name__ == "__main__":
    unittest.main()
