"""The signals that `blend` mixes, and the names of their weights."""

from streamrec.events.batch import DAY, HOUR

TIME_CONSTANTS = {
    "1h": HOUR,
    "6h": 6 * HOUR,
    "1d": DAY,
    "4d": 4 * DAY,
    "14d": 14 * DAY,
    "60d": 60 * DAY,
    "1y": 365 * DAY,
}
CHARTS = ("popular", *TIME_CONSTANTS)

# Sums of the rows of her newest items. Those ending in `_last` look at little but the very last;
# `_common` favours those that many have had, and `_burst` goes by the clock and not by steps.
ROW_SIGNALS = (
    "pknn",
    "recent",
    "recent_last",
    "next",
    "next_last",
    "previous",
    "previous_last",
    "together",
    "together_last",
    "next_common",
    "next_burst",
    "together_burst",
    "siblings",
)
CHART_SIGNALS = ("popular", *(f"trending_{name}" for name in TIME_CONSTANTS))
# Her own stored rows.
USER_SIGNALS = ("timepop", "lookalike", "lookalike_next", "circle")
SIGNALS = (*ROW_SIGNALS, *USER_SIGNALS, *CHART_SIGNALS)

# The charts that also multiply the score, each with the count at which it starts to matter.
BOOSTS = {"popular": 1.0, "1d": 0.3, "14d": 1.0, "60d": 1.0}
BOOST_NAMES = tuple(f"boost_{name}" for name in (*BOOSTS, "siblings"))

# A weight has a base, and a term each for how short her history is, how lately she acted, and how
# many have had her newest item.
TERMS = ("", ".short", ".active", ".common")
WEIGHT_NAMES = tuple(name + term for name in (*SIGNALS, *BOOST_NAMES) for term in TERMS)
