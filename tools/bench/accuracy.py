"""Next-event NDCG@10 of every model, and of the peers on a sample of the same events."""

from collections.abc import Sequence
from statistics import geometric_mean

import numpy as np

from streamrec import replay
from streamrec.models.registry import MODELS
from tools.bench import peers
from tools.bench.logs import Logs

# Alpenglow takes milliseconds for each event that it scores.
_PEER_SAMPLE = 10_000


def gains(ranks: np.ndarray) -> np.ndarray:
    """Ranks count from 1, and 0 is a miss."""
    return np.where(ranks > 0, 1 / np.log2(np.maximum(ranks, 1) + 1), 0)


def peer_sample(scored: np.ndarray) -> np.ndarray:
    """Positions among the scored events, evenly spread."""
    return np.unique(np.linspace(0, len(scored) - 1, _PEER_SAMPLE).astype(int))


def run(logs: Logs, names: Sequence[str], with_peers: bool) -> None:
    ratios: dict[str, list[float]] = {}
    for name in names:
        replayed = replay(logs.data(name), list(MODELS))
        found = {model: gains(replayed.ranks(model)) for model in MODELS}
        means = {model: each.mean() for model, each in found.items()}
        print(name, _listed(means), sep="\n", flush=True)
        blend = means.pop("blend")
        against = {"best single": blend / max(means.values()), "pknn": blend / means["pknn"]}
        if with_peers:
            sample = peer_sample(replayed.scored)
            scored, blend = replayed.scored[sample], found["blend"][sample].mean()
            alpenglow = peers.run("alpenglow", replayed.data, scored=scored)
            theirs = {
                "Alpenglow": {model: result["ndcg"] for model, result in alpenglow.items()},
                "implicit": peers.run("implicit", replayed.data, "accuracy", scored=scored),
            }
            print(f"  on the peers' {len(sample):,} events: blend {blend:.4f}")
            for peer, results in theirs.items():
                print(f"  {peer}:{_listed(results)}", flush=True)
                against[f"{peer}'s best"] = blend / max(results.values())
        for rival, ratio in against.items():
            ratios.setdefault(rival, []).append(ratio)
    for rival, each in ratios.items():
        by_log = ", ".join(f"{ratio:.2f}" for ratio in each)
        print(f"blend / {rival}: {by_log}; geometric mean {geometric_mean(each):.2f}")


def _listed(figures: dict[str, float]) -> str:
    return "  " + ", ".join(f"{name} {value:.4f}" for name, value in figures.items())
