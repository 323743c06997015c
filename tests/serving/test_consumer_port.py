import httpx2

from streamrec.serving.consumer_port import reporting
from streamrec.settings import Settings, override
from streamrec.stream.sender import Message
from tests.serving.http.support import metric
from tests.stream.support import consumer_for, distinct_events, eventually, running, send
from tools.servers import free_port


def client_of(settings):
    return httpx2.Client(base_url=f"http://127.0.0.1:{settings.metrics.port}", trust_env=False)


def test_a_consumer_reports_what_it_has_done(kafka, topic, redis_url, namespace):
    job = Settings(kafka=kafka, topic=[topic], redis=redis_url, namespace=namespace)
    job = override(job, {"metrics.port": free_port()})
    send(job, [*distinct_events(30), Message(b"x", b"not JSON")])
    with client_of(job) as http:
        with reporting(consumer_for(job)):
            assert [http.get(path).status_code for path in ("/health", "/ready")] == [200, 503]
        with running(job) as run, reporting(run.consumer):
            eventually(lambda: metric(http.get("/metrics"), "streamrec_consumed_total") == 31)
            assert http.get("/ready").text == "consuming\n"
            scraped = http.get("/metrics")
            standby = override(job, {"metrics.port": free_port()})
            with running(standby) as other, reporting(other.consumer), client_of(standby) as its:
                eventually(lambda: its.get("/ready").is_success)
                assert its.get("/ready").text == "standing_by\n"
    assert metric(scraped, "streamrec_consumed_total", kind="events") == 30
    assert metric(scraped, "streamrec_rejected_total") == 1
    assert metric(scraped, "streamrec_commit_seconds_count") >= 1
    assert metric(scraped, "streamrec_lag_messages") == 0
    assert metric(scraped, "streamrec_phase", streamrec_phase="consuming") == 1
