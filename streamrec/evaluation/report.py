"""An evaluation as one HTML page that needs nothing else, not even a script."""

from pathlib import Path

import jinja2

from streamrec.errors import SettingsError
from streamrec.evaluation import plots, tables
from streamrec.evaluation.plots import Plot
from streamrec.evaluation.tables import Found


def write_report(found: Found, path: Path) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("streamrec.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("report.html").render(
        found=found,
        summary=tables.summary(found),
        ranked=tables.ranked(found),
        tables=tables.tables(found),
        plots=_plots(found),
        width=plots.WIDTH,
        height=plots.HEIGHT,
    )
    try:
        path.write_text(page, "utf-8")
    except OSError as error:
        raise SettingsError(f"Cannot write the report to {path}: {error.strerror}") from None


def _plots(found: Found) -> list[Plot]:
    made = [_against_diversity(found), _by_history_length(found)]
    if found["protocol"] == "replay":
        made.insert(0, _over_time(found))
        made += [_staleness(found)] if len(found["staleness"]) > 1 else []
    return made


def _over_time(found: Found) -> Plot:
    parts = found["over_time"]
    starts = [part["from"] for part in parts]
    days = [start[:10] for start in starts]
    hours = [start[5:16].replace("T", " ") for start in starts]
    reading = "Each point stands for an equal number of scored events."
    titles = "Accuracy over time", reading, "start of the period, UTC"
    return _lines(found, titles, days if len(set(days)) > len(days) / 1.5 else hours, parts)


def _by_history_length(found: Found) -> Plot:
    parts = found["by_history_length"]
    reading = "Users without a history get what is popular, or from blend what is trending."
    titles = "Accuracy by length of history", reading, "items that the user had"
    return _lines(found, titles, [part["length"] for part in parts], parts)


def _staleness(found: Found) -> Plot:
    parts = found["staleness"]
    reading = "A user's own history is always current. The rest is as of the last refresh."
    titles = "The cost of staleness", reading, "refreshed every"
    return _lines(found, titles, [tables.interval(part["refresh_every"]) for part in parts], parts)


def _against_diversity(found: Found) -> Plot:
    headline = found["headline"]
    coverage = headline.replace("ndcg", "coverage")
    points = {name: (row[coverage], row[headline]) for name, row in tables.ranked(found).items()}
    reading = "Up is more accurate. To the right, more of the catalogue gets shown."
    return plots.scatter(("Accuracy against diversity", reading, coverage), points)


def _lines(
    found: Found, titles: tuple[str, str, str], steps: list[str], parts: list[Found]
) -> Plot:
    series = {
        name: [part["models"][name][found["headline"]] for part in parts]
        for name in tables.ranked(found)
        if name in parts[0]["models"]
    }
    return plots.lines(titles, steps, series)
