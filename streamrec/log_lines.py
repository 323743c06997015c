"""The log of long-running commands: one line a record on standard error, as text or JSON."""

import json
import logging
import sys
from datetime import UTC, datetime


def log_to_standard_error(log_format: str) -> None:
    """A record may carry `extra={"fields": {...}}`."""
    handler = _AboveProgressBars()
    handler.setFormatter(_Json() if log_format == "json" else _Text())
    for name, level in (("streamrec", logging.INFO), ("uvicorn", logging.WARNING)):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(level)


def printable(value: object) -> str:
    """Ids come from strangers, so control characters must not reach the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(self.format(record), file=sys.stderr)


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = (f"{name}={value}" for name, value in getattr(record, "fields", {}).items())
        words = [self.formatTime(record, "%F %T"), record.levelname, record.message, *fields]
        return printable(" ".join(words))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "pid": record.process,
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)
