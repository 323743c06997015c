"""Facts, drift and refresh, in memory. Knows neither Redis nor Kafka."""
