"""The composition of all steps, with the shipped demo model."""

from dataclasses import replace

import numpy as np
import pandas as pd
from support import assert_same, predict

from wearline.model.predictor import Predictor
from wearline.schemas.readings import REPLACED, Readings
from wearline.simulators.damage import Damage


def test_changing_or_removing_later_rows_changes_nothing_earlier(bundle, readings):
    whole, _ = predict(bundle, [readings])
    early = readings.time <= 90
    changed = replace(readings, values=np.where(early[:, None], readings.values, readings.values * 1.5))
    for other in (readings.take(early), changed):
        assert_same(predict(bundle, [other])[0].query("time <= 90"), whole.query("time <= 90"), within=0.001)


def test_any_division_into_batches_gives_the_same(bundle, readings):
    cuts = np.sort(np.random.default_rng(0).integers(len(readings), size=60))
    parts = [readings.only(rows) for rows in np.split(np.arange(len(readings)), cuts)]
    for found, expected in zip(predict(bundle, parts), predict(bundle, [readings]), strict=True):
        assert_same(found, expected, within=0.001)


def test_a_second_life_in_the_same_batch_starts_afresh(bundle, readings):
    twice, events = predict(bundle, [Readings.concat([readings, readings])])
    assert_same(twice.query("life == 2").assign(life=1), twice.query("life == 1"), within=0.001)
    cleared = events.query("state == 'cleared' and time == 0").set_index("unit")["rul"]
    assert len(cleared) >= 36
    assert cleared.equals(twice.query("life == 1").groupby("unit")["rul"].last()[cleared.index])


def test_after_a_replacement_age_counts_from_it(bundle, readings):
    pump = readings.only((readings.unit == 0) & (readings.event == 0))
    event = replace(Readings.installations(pump.names), time=np.array([250.0]), event=np.array([REPLACED], np.int8))
    later, _ = predict(bundle, [event, replace(pump, time=pump.time + 250)])
    np.testing.assert_allclose(later["rul"], predict(bundle, [pump])[0]["rul"], atol=0.001)


def test_figures_are_finite_and_in_order_under_heavy_damage(bundle, pumps):
    found, _ = predict(bundle, Damage(noise=3, dropout=0.9, spikes=0.3).apply(pumps).batches())
    assert len(found) == pumps.rows
    assert len(found.query("0 <= rul_low <= rul <= rul_high <= 100 and 0 <= failure_probability <= 1")) == len(found)


def test_failing_pumps_are_warned_once_in_time_and_for_the_right_part(bundle, pumps):
    _, events = predict(bundle, pumps.batches())
    failed = pumps.outcomes().query("failed").set_index("unit")
    raised = events.query("state == 'raised'").set_index("unit").loc[failed.index]
    assert len(raised) == len(failed)
    assert (failed["end"] - raised["time"]).between(10, 60).all()
    assert (raised["fault"].str[0] == failed["fault"]).mean() > 0.9
    seals = raised[failed["fault"] == "seal"]
    assert all(sensors[0]["name"].startswith("seal_") for sensors in seals["sensors"])


def test_the_graph_changes_more_over_a_life_than_between_readings(bundle, readings):
    def strongest_at(times):
        predictor, start = Predictor(bundle), -1
        for time in times:
            predictor.step(pump.take((start < pump.time) & (pump.time <= time)))
            start = time
            yield {(edge.source, edge.target) for edge in predictor.back.details(np.array([0]))[0].edges[:10]}

    changes = []
    for unit in range(6):
        pump = readings.only(readings.unit == unit)
        early, next_early, late, next_late = strongest_at([30, 31, pump.time[-2], pump.time[-1]])
        changes.append((len(early - late), len(early - next_early), len(late - next_late)))
    over_life, *between = pd.DataFrame(changes).mean()
    assert over_life > max(between)
