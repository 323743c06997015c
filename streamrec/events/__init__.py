"""Events: the batch, validation, log files and message decoding."""
