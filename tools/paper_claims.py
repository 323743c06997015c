"""Re-runs the claims of the kNN paper and of TimePop's, and prints which held.

    python tools/paper_claims.py ml-1m/ratings.dat [--timepop-splits FOLDER] [--trials 60]

It needs the `baselines` extra. docs/papers.md has the figures and the method.
"""

import argparse
from itertools import pairwise
from pathlib import Path

from streamrec import evaluate, tune

NO_CAPS = {"max_history": 0, "max_precursors": 0}
NDCG, POPULARITY = "ndcg@50", "popularity@50"
KS, CS = (10, 30, 100, 300), (0, 0.5, 1, 2)
# Differences below this share count as negligible.
NEGLIGIBLE = 0.01


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", type=Path)
    parser.add_argument("--timepop-splits", type=Path, help="has ml1m-train.tsv and the like")
    parser.add_argument("--trials", type=int, default=60, help="for each of the two tuned models")
    arguments = parser.parse_args()
    if arguments.timepop_splits:
        timepop(arguments.timepop_splits)
    tuned = against_item_knn(arguments.log, arguments.trials)
    variants(arguments.log, tuned.removeprefix("pknn:"))
    popularity_bias(arguments.log)


def verdict(claim: str, held: bool, figures: str) -> None:
    print(f"{'held' if held else 'DID NOT HOLD'}: {claim}\n    {figures}", flush=True)


def measured(log: Path, models):
    return evaluate(log, models, n=50, settings=NO_CAPS)


def timepop(folder: Path) -> None:
    for name in ("ml1m", "toys"):
        train, test = (folder / f"{name}-{part}.tsv" for part in ("train", "test"))
        protocol = {"relevant_from": 4, "graded": True, "settings": NO_CAPS}
        result = evaluate(models=["timepop", "popular"], train=train, test=test, **protocol)
        gap = result.compare("timepop", "popular")
        claim = f"TimePop beats most popular on {name}"
        verdict(claim, gap["interval"][0] > 0, f"{result!r}, p = {gap['p']:.2g}")


def against_item_knn(log: Path, trials: int) -> str:
    models = {}
    for name in ("pknn", "itemknn"):
        tuned = tune(log, name, split="random", n=50, trials=trials, budget="1d", settings=NO_CAPS)
        print(f"{tuned.model} ({tuned.seconds_per_trial:.1f} s a trial)", flush=True)
        models[name] = tuned.model
    result = measured(log, models)
    gap = result.compare("pknn", "itemknn")
    claim = "pknn beats an equally tuned item kNN"
    verdict(claim, gap["interval"][0] > 0, f"{result!r}, p = {gap['p']:.2g}")
    return models["pknn"]


def variants(log: Path, options: str) -> None:
    # The paper compares the two ensembles with no correction for popularity.
    models = {"or": f"pknn:{options},c=0", "sum": f"pknn-sum:{options},c=0"}
    models |= {name: f"{name}:{options}" for name in ("pknn", "pknn-mean", "pknn-negative")}
    result = measured(log, models)

    def change(model: str, base: str, measure: str = NDCG) -> tuple[float, str]:
        new, old = (result.models[name][measure] for name in (model, base))
        return (
            new / old - 1,
            f"{measure}: {base} {old:.4f}, {model} {new:.4f} ({new / old - 1:+.1%})",
        )

    share, figures = change("sum", "or")
    verdict("the OR ensemble scores as the sum does", abs(share) < NEGLIGIBLE, figures)
    share, figures = change("pknn-mean", "pknn")
    verdict("the MAP can stand in for the posterior mean", share < NEGLIGIBLE, figures)
    share, figures = change("pknn-negative", "pknn")
    verdict("negative predictors hurt", share < -NEGLIGIBLE, figures)
    verdict("negative predictors cost half of the accuracy or more", share <= -0.5, figures)
    share, figures = change("pknn-negative", "pknn", POPULARITY)
    verdict("negative predictors lower the popularity of lists", share < -NEGLIGIBLE, figures)


def popularity_bias(log: Path) -> None:
    result = measured(log, [f"pknn:k={k},c={c}" for c in CS for k in KS])
    grid = [[result.models[f"pknn:k={k},c={c}"][POPULARITY] for k in KS] for c in CS]
    rows = [
        f"c = {c}: " + " ".join(f"{x:.3f}" for x in row) for c, row in zip(CS, grid, strict=True)
    ]
    rises = all(less < more for less, more in pairwise(grid[0]))
    verdict(f"with c = 0, popularity rises with k = {KS}", rises, rows[0])
    falls = all(
        more > less for column in zip(*grid, strict=True) for more, less in pairwise(column)
    )
    verdict("at each k, popularity falls with c", falls, "\n    ".join(rows))


if __name__ == "__main__":
    main()
