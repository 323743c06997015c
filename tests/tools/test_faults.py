"""Short runs of the fault runner. Those faults that take long have tests in tests/stream."""

import pytest

from streamrec.store.connection import call
from tools.faults.injections import FAULTS, Fault
from tools.faults.run import draw, run_faults

QUICK = ["kill_in_commit", "pause", "lose_reply", "rewind", "fail_over", "fill_redis", "flush"]


def test_a_short_run_ends_with_exact_state(kafka, tmp_path):
    faults = draw(10, seed=1, names=[*QUICK, "add_partition", "abort_transaction"])
    outcome = run_faults(kafka, faults, shards=2, seed=1, logs=tmp_path)
    assert len(outcome.seconds) == 9
    assert outcome.lists["right"] > 100


def test_the_runner_notices_messages_that_are_applied_twice(kafka, tmp_path, monkeypatch):
    def forget_offsets(stage):
        call(stage.client, "DEL", stage.shards[0].positions, stage.shards[0].fence)

    monkeypatch.setitem(FAULTS, "doubling", Fault(forget_offsets, 1))
    with pytest.raises(AssertionError, match="rejected messages are"):
        run_faults(kafka, ["doubling"], shards=1, seed=1, logs=tmp_path)
