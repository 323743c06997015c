"""Kafka in and out, and the consumer loop."""
