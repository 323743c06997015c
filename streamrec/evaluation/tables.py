"""An evaluation's JSON in words and tables, for the terminal and the report alike."""

from typing import Any, NamedTuple

from streamrec.evaluation.schedule import Every

Found = dict[str, Any]


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def summary(found: Found) -> str:
    if found["protocol"] == "replay":
        return (
            "Scored {scored:,} of {events:,} events, by {users:,} users on {items:,} items.\n"
            "Of the scored, {new_user_share:.1%} came from users without a history, and "
            "{unknown_item_share:.1%} were on unknown items, which are misses."
        ).format_map(found)
    return (
        "Trained on {events:,} events and tested on {scored:,} interactions of {test_users:,} "
        "users ({split}).\nOf those users, {new_user_share:.1%} have no history. Of "
        "those interactions, {unknown_item_share:.1%} are on unknown items, which are misses."
    ).format_map(found)


def tables(found: Found) -> list[Table]:
    made = [accuracy(found), diversity(found), by_history_length(found)]
    if found["protocol"] == "replay":
        made.append(over_time(found))
        made += [staleness(found)] if len(found["staleness"]) > 1 else []
    return made


def accuracy(found: Found) -> Table:
    replayed = found["protocol"] == "replay"
    # With one relevant item to a list, recall is the hit rate.
    measures = _measures(found, "ndcg", "hit_rate", "mrr", *([] if replayed else ["recall"]))
    rows = [
        [name, *(_with_margin(row, measure) for measure in measures), _against_best(found, name)]
        + ([interval(found["refreshed_every"][name])] if replayed else [])
        for name, row in ranked(found).items()
    ]
    header = ["model", *measures, "against the best", *(["refreshed every"] if replayed else [])]
    return Table("Accuracy, with 95% confidence", header, rows)


def diversity(found: Found) -> Table:
    measures = _measures(found, "coverage", "gini", "entropy", "popularity")
    rows = [[name, *(f"{row[m]:.3f}" for m in measures)] for name, row in ranked(found).items()]
    return Table("Diversity", ["model", *measures], rows)


def by_history_length(found: Found) -> Table:
    parts = found["by_history_length"]
    names = [[part["length"], f"{part['cases']:,}"] for part in parts]
    return _parts(found, "by length of history", ["items", "lists"], names, parts)


def over_time(found: Found) -> Table:
    parts = found["over_time"]
    names = [[part["from"][:16].replace("T", " "), f"{part['cases']:,}"] for part in parts]
    return _parts(found, "over time", ["from (UTC)", "lists"], names, parts)


def staleness(found: Found) -> Table:
    parts = found["staleness"]
    names = [[interval(part["refresh_every"])] for part in parts]
    return _parts(found, "by staleness", ["refreshed every"], names, parts)


def tuned(found: Found) -> Table:
    validation, test = found["validation"], found["test"]
    gain = f"{validation['tuned'] - validation['start']:+.4f}"
    rows = [
        [name, f"{part['start']:.4f}", f"{part['tuned']:.4f}", change]
        for name, part, change in (("validation", validation, gain), ("test", test, _gap(test)))
    ]
    return Table(found["measure"], ["part", "start", "tuned", "change"], rows)


def ranked(found: Found) -> dict[str, dict[str, Any]]:
    """The models, best first."""
    return dict(sorted(found["models"].items(), key=lambda entry: -entry[1][found["headline"]]))


def interval(every: Every) -> str:
    return every if isinstance(every, str) else "event" if every == 1 else f"{every:,} events"


def _measures(found: Found, *names: str) -> list[str]:
    figures = found["models"][found["best"]]
    return [measure for measure in figures if measure.split("@")[0] in names]


def _parts(
    found: Found, title: str, header: list[str], names: list[list[str]], parts: list[Found]
) -> Table:
    headline = found["headline"]
    models = [name for name in ranked(found) if name in parts[0]["models"]]
    rows = [
        [*name, *(f"{part['models'][model][headline]:.4f}" for model in models)]
        for name, part in zip(names, parts, strict=True)
    ]
    return Table(f"{headline} {title}", [*header, *models], rows)


def _with_margin(figures: dict[str, Any], measure: str) -> str:
    mean, (low, high) = figures[measure], figures["intervals"][measure]
    return f"{mean:.4f}" + ("" if low is None else f" ±{max(high - mean, mean - low):.4f}")


def _against_best(found: Found, name: str) -> str:
    if name == found["best"]:
        return "best"
    return _gap(found["against_best"][name])


def _gap(gap: Found) -> str:
    p = gap["p"]
    chance = "" if p is None else ", p < 0.001" if p < 0.001 else f", p = {p:.3f}"
    return f"{gap['difference']:+.4f}{chance}"
