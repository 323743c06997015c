"""The reader, its ranking, and HTTP."""
