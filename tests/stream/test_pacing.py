import pytest

from streamrec.stream.pacing import Pacer


def share_refreshing(pacer, write_seconds, backlog):
    """Of a simulated minute in which events never stop coming."""
    now = refreshing = 0.0
    while now < 60:
        now += write_seconds
        pacer.events_came(now, backlog)
        if not pacer.refresh_due_in(now):
            length = pacer.refresh_length(now)
            pacer.refreshed(now, now + length)
            now, refreshing = now + length, refreshing + length
    return refreshing / now


@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
def test_a_live_consumer_refreshes_for_nearly_its_share(share):
    assert 0.8 * share < share_refreshing(Pacer(share), 0.001, backlog=False) <= share + 0.001


@pytest.mark.parametrize("write_seconds", [0.01, 0.1])
def test_a_backlog_leaves_a_tenth_for_refreshing(write_seconds):
    assert 0.07 < share_refreshing(Pacer(0.5), write_seconds, backlog=True) <= 0.101


def test_a_pause_lifts_the_limit():
    pacer = Pacer(0.01)
    pacer.events_came(10.0, backlog=False)
    pacer.refreshed(10.0, 10.1)
    assert pacer.refresh_due_in(10.1) > 0
    assert pacer.refresh_due_in(10.3) == 0
