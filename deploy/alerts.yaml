# Every process reports its namespace, so the rules take the maximum. For several namespaces,
# add the label that tells their targets apart to each aggregation.
groups:
  - name: streamrec
    rules:
      - alert: StreamrecTargetDown
        expr: up{job=~"streamrec.*"} == 0
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "Prometheus cannot scrape {{ $labels.instance }}." }
      - alert: StreamrecRedisUnreachable
        expr: min(streamrec_redis_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "Redis does not answer, so lookups fail." }
      - alert: StreamrecNoConsumer
        expr: max(streamrec_consumer_running) == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "No consumer owns the namespace, so lists no longer change." }
      - alert: StreamrecNoEvents
        expr: sum(rate(streamrec_consumed_total{kind="events"}[30m])) == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "No event has come for half an hour. Check Kafka and the producers." }
      - alert: StreamrecLagging
        expr: max(streamrec_lag_messages) > 100000
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "The consumer is far behind the topic." }
      - alert: StreamrecStale
        expr: max(streamrec_staleness_seconds) > 900
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Neighbour rows are old. Raise stream.refresh_share, or add CPU." }
      - alert: StreamrecRejecting
        expr: |
          sum(rate(streamrec_consumed_total{kind="rejected"}[10m]))
            / sum(rate(streamrec_consumed_total[10m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Many messages are unusable. `streamrec rejected` says why." }
      - alert: StreamrecSlowCommits
        expr: histogram_quantile(0.9, sum by (le) (rate(streamrec_commit_seconds_bucket[10m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Commits take over a second." }
      - alert: StreamrecSlowReads
        expr: |
          histogram_quantile(0.9, sum by (le) (
            rate(streamrec_http_request_seconds_bucket{route="/recommend"}[5m]))) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "One lookup in ten takes over 50 ms." }
      - alert: StreamrecServerErrors
        expr: |
          sum(rate(streamrec_http_request_seconds_count{status=~"5.."}[5m]))
            / sum(rate(streamrec_http_request_seconds_count[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "Over 1% of requests fail." }
      - alert: StreamrecMostlyFallback
        expr: |
          sum(rate(streamrec_served_items_total{fallback="true"}[30m]))
            / sum(rate(streamrec_served_items_total[30m])) > 0.8
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "Few lists are personal. Do pages and events use the same user ids?" }
      - alert: StreamrecAccuracyFell
        expr: max(streamrec_live_ndcg) < 0.5 * max(avg_over_time(streamrec_live_ndcg[1d]))
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "Live accuracy is under half of the last day's." }
