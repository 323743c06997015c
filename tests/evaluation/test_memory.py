import pandas as pd
import pytest

from streamrec import Reader, Recommender
from streamrec.events.logs import read_frame
from streamrec.events.settings import InputSettings
from streamrec.store.writer import Writer
from tests.cases import SCORED_MODELS


def assert_same(listed, expected):
    assert [(r.item, r.source) for r in listed] == [(r.item, r.source) for r in expected]
    assert [r.score for r in listed] == pytest.approx([r.score for r in expected], rel=1e-4)
    assert listed.as_of == expected.as_of


def test_it_answers_as_the_reader_does(frame, client, namespace):
    memory = Recommender({"pknn.k": 5}).add(frame[1::2])
    memory.recommend("u1")
    memory.add(frame[::2])
    with Writer(client, namespace, {"pknn.k": 5}) as writer:
        writer.ingest(read_frame(frame, InputSettings()))
    reader = Reader(client, namespace)
    for model in SCORED_MODELS:
        for user in ("u1", "u50", "stranger"):
            asked = {"user": user, "model": model, "exclude": ["g1-3", "unknown"]}
            assert_same(memory.recommend(**asked), reader.recommend(**asked))
    for item in ("g2-4", "unknown"):
        assert_same(memory.similar(item), reader.similar(item))


def test_it_starts_empty_and_lists_unusable_rows():
    memory = Recommender()
    assert memory.recommend("ana") == memory.similar("tent") == []
    memory.add(pd.DataFrame({"user": [7, None], "item": ["tent", "kite"], "time": [1, 2]}))
    assert [r.item for r in memory.recommend("ana")] == ["tent"]
    assert memory.recommend(7) == []
    assert len(memory.rejected) == 1
