"""Everything in one process: a log, the real writer and reader, and Redis held in memory."""
