"""Predictions and fault events as Arrow tables. The columns are the JSON fields."""

from collections.abc import Iterable

import msgspec
import pyarrow as pa
import pyarrow.json

FORMAT_VERSION = 1
FORMAT_KEY = b"wearline.format"

TIMESTAMP = pa.timestamp("us", "UTC")

_STAMP = [("unit", pa.string()), ("life", pa.int32()), ("time", pa.float64())]
PREDICTIONS = pa.schema(
    [
        *_STAMP,
        ("rul", pa.float64()),
        ("rul_low", pa.float64()),
        ("rul_high", pa.float64()),
        ("at_cap", pa.bool_()),
        ("rul_unit", pa.string()),
        ("failure_probability", pa.float64()),
        ("horizon", pa.float64()),
        ("fault", pa.list_(pa.string())),
        ("status", pa.string()),
        ("model", pa.string()),
        ("sample", pa.int64()),
        ("class", pa.int32()),
        ("class_probabilities", pa.list_(pa.float64())),
    ],
    {FORMAT_KEY: str(FORMAT_VERSION)},
)
EVENTS = pa.schema(
    [
        ("id", pa.string()),
        *_STAMP,
        ("state", pa.string()),
        ("level", pa.string()),
        ("rul", pa.float64()),
        ("fault", pa.list_(pa.string())),
        ("sensors", pa.list_(pa.struct([("name", pa.string()), ("share", pa.float64())]))),
        ("model", pa.string()),
    ],
    {FORMAT_KEY: str(FORMAT_VERSION)},
)


def timed(schema: pa.Schema, timestamps: bool) -> pa.Schema:
    return schema.set(schema.get_field_index("time"), pa.field("time", TIMESTAMP if timestamps else pa.float64()))


def to_table(messages: Iterable[msgspec.Struct], schema: pa.Schema) -> pa.Table:
    if not (lines := msgspec.json.Encoder().encode_lines(messages)):
        return schema.empty_table()
    options = pyarrow.json.ParseOptions(explicit_schema=schema)
    return pyarrow.json.read_json(pa.BufferReader(lines), pyarrow.json.ReadOptions(use_threads=False), options).cast(
        schema
    )
