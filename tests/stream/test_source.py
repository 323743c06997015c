from collections import Counter
from contextlib import closing

import pytest

from streamrec.errors import InputError
from streamrec.settings import override
from streamrec.stream.positions import Start
from streamrec.stream.source import Source, peek
from streamrec.stream.topics import describe, event_topics
from tests.stream.support import distinct_events, send


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_every_codec_is_read(settings, codec):
    messages = distinct_events(300)
    send(override(settings, {"stream.client.compression_type": codec}), messages)
    assert sorted(r.value for r in peek(settings, 1000)) == sorted(m.value for m in messages)


def test_peek_stops_at_its_limit_and_at_the_end(settings):
    send(settings, [])
    assert peek(settings, 10) == []
    send(settings, distinct_events(30))
    assert [len(peek(settings, limit)) for limit in (10, 100)] == [10, 30]


def test_a_missing_topic_is_named_and_not_created(settings, admin, topic):
    send(settings, [])
    with pytest.raises(InputError, match=f"no topic {topic}s .*did you mean {topic}"):
        peek(override(settings, {"topic": f"{topic}s"}), 1)
    assert not describe(admin, [f"{topic}s"])


def test_offsets_follow_what_was_handed_out_and_partitions_keep_pace(settings):
    small = {"stream.client.max_partition_fetch_bytes": 4096, "stream.client.batch_size": 1024}
    settings = override(settings, small)
    send(settings, distinct_events(6000))
    handed_out = Counter()
    with closing(Source(settings, Start())) as source:
        source.follow(event_topics(settings), {})
        while source.lag:
            handed_out.update((r.topic, r.partition) for r in source.read(37, wait=0.2))
            assert Counter(source.offsets) == handed_out
            assert source.lag == 6000 - handed_out.total()
            unfinished = [at for p, at in source.offsets.items() if at < source.ends[p]]
            assert not unfinished or max(unfinished) - min(unfinished) < 300


def test_following_anew_still_reaches_the_stop(settings):
    send(settings, distinct_events(500))
    with closing(Source(settings, Start())) as source:
        source.follow(event_topics(settings), {})
        source.stop_at(source.ends)
        records = source.read(100, wait=5)
        source.follow(event_topics(settings), source.positions())
        for _ in range(50):
            records += [] if source.finished else source.read(1000, wait=0.2)
        assert (len(records), source.finished) == (500, True)


def test_nothing_past_the_stop_is_handed_out(settings):
    send(settings, distinct_events(100))
    with closing(Source(settings, Start())) as source:
        source.follow(event_topics(settings), {})
        source.stop_at(source.ends)
        send(settings, distinct_events(100, first=100))
        records = []
        while not source.finished:
            records += source.read(1000, wait=0.2)
        assert (len(records), source.lag) == (100, 100)
