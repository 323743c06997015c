"""Injects faults into real Kafka, Redis and workers under a flowing stream. See docs/faults.md."""
