"""Keys, encodings, commit and load: the only code that knows the Redis layout."""
