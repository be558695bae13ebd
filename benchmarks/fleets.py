"""Inputs for the benchmarks."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from wearline.cli.generate import generate
from wearline.datasets.dataset import Dataset, Selection, interleaved
from wearline.datasets.registry import open_dataset
from wearline.schemas.readings import Readings

DATA = Path(os.environ.get("WEARLINE_DATA", Path(__file__).parents[2] / "shared" / "data"))
MODEL = "cmapss-fd001"


def public(name: str, split: str) -> Dataset:
    """`name` is a C-MAPSS subset, or "ncmapss" for the flight split."""
    folder, subset = ("ncmapss", None) if name == "ncmapss" else ("cmapss", name)
    return open_dataset(DATA / folder, Selection("score", subset, split))


def copies(dataset: Dataset, units: int, readings: int) -> Dataset:
    """So many units of so many readings each. A unit is a copy of one of the data set's, begun again when it ends."""
    rows = Readings.concat([batch for batch in dataset.batches() if batch.channels])
    order, lengths = np.argsort(rows.unit, kind="stable"), np.bincount(rows.unit)
    unit, step = np.repeat(np.arange(units), readings), np.tile(np.arange(readings), units)
    original = unit % len(lengths)
    values = rows.values[order[(lengths.cumsum() - lengths)[original] + step % lengths[original]]]
    batches = interleaved(dataset.title, unit, step + 1.0, rows.channels, values)
    return replace(dataset, rows=len(unit), batches=batches)


def engines(units: int, readings: int) -> Dataset:
    return copies(public("FD001", "train"), units, readings)


def generated(parent: Path, fleet: str, units: int, scale: float | None) -> Path:
    generate(fleet, folder := parent / f"{fleet}-{units}-{scale}", units, 1, scale)
    return folder
