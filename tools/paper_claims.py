"""Re-runs the claims of the kNN paper and of TimePop's, and prints which held.

    python tools/paper_claims.py ml-1m/ratings.dat [--timepop-splits FOLDER] [--trials 60]

It needs the `baselines` extra. docs/papers.md has the figures and the method.
"""

import argparse
from pathlib import Path

import numpy as np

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
    for alpha in (0, 1):
        popularity_bias(arguments.log, alpha)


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


def change(log: Path, base: str, variant: str) -> tuple[dict[str, float], str]:
    """By what share the variant's accuracy and popularity differ from the base's."""
    old, new = measured(log, [base, variant]).models.values()
    shares = {measure: new[measure] / old[measure] - 1 for measure in (NDCG, POPULARITY)}
    figures = (f"{key} {old[key]:.4f} to {new[key]:.4f} ({shares[key]:+.1%})" for key in shares)
    return shares, ", ".join(figures)


def variants(log: Path, options: str) -> None:
    # The paper compares the two ensembles with no correction for popularity.
    shares, figures = change(log, f"pknn:{options},c=0", f"pknn-sum:{options},c=0")
    verdict("the OR ensemble scores as the sum does", abs(shares[NDCG]) < NEGLIGIBLE, figures)
    shares, figures = change(log, f"pknn:{options}", f"pknn-mean:{options}")
    verdict("the MAP can stand in for the posterior mean", shares[NDCG] < NEGLIGIBLE, figures)
    # Negative predictors compete for the k places, so they matter more where there are many.
    for name, chosen in (("the tuned settings", options), ("k = 2000", "k=2000")):
        shares, figures = change(log, f"pknn:{chosen}", f"pknn-negative:{chosen}")
        verdict(f"with {name}, negative predictors hurt", shares[NDCG] < -NEGLIGIBLE, figures)


def popularity_bias(log: Path, alpha: float) -> None:
    """With α = 0 the background popularity is put back into the score, and with α = 1 it is not."""
    names = [[f"pknn:k={k},c={c},alpha={alpha}" for k in KS] for c in CS]
    models = measured(log, [name for row in names for name in row]).models
    grid = np.array([[models[name][POPULARITY] for name in row] for row in names])
    rows = [f"c = {c}: {row.round(3)}" for c, row in zip(CS, grid, strict=True)]
    rises, falls = (np.diff(grid[0]) > 0).all(), (np.diff(grid, axis=0) < 0).all()
    verdict(f"with α = {alpha} and c = 0, popularity rises with k = {KS}", rises, rows[0])
    verdict(f"with α = {alpha}, popularity falls with c at each k", falls, "\n    ".join(rows))


if __name__ == "__main__":
    main()
