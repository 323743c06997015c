"""A streaming recommender: Kafka in, exact state in Redis, fresh top-N lists out."""
