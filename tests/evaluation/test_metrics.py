import ir_measures
import numpy as np
import pytest
from ir_measures import RR, R, Success, nDCG
from scipy import stats

from streamrec import evaluate, replay
from streamrec.evaluation.metrics import diversity, estimate
from tests.evaluation.support import names_of


def by_trec_eval(lists, judged, n):
    run = {case: {item: -at for at, item in enumerate(items[:n])} for case, items in lists.items()}
    measures = {"ndcg": nDCG @ n, "recall": R @ n, "hit_rate": Success @ n, "mrr": RR}
    found = ir_measures.pytrec_eval.calc_aggregate(measures.values(), judged, run)
    return {f"{name}@{n}": found[measure] for name, measure in measures.items()}


@pytest.mark.parametrize("graded", [False, True])
def test_offline_measures_agree_with_trec_eval(frame, graded):
    train, test = frame[frame.index % 3 > 0], frame[frame.index % 3 == 0]
    result = evaluate(
        None, "pknn", train=train, test=test, n=[2, 20], relevant_from=3, graded=graded
    )
    judged = {}
    for user, item, _, rating in test[test.rating >= 3].itertuples(index=False):
        judged.setdefault(user, {})[item] = int(2 ** (rating - 2) - 1) if graded else 1
    for n in (2, 20):
        expected = by_trec_eval(dict(result.listed("pknn")), judged, n)
        assert {name: result.models["pknn"][name] for name in expected} == pytest.approx(expected)


def test_replay_measures_agree_with_trec_eval(frame):
    result = replay(frame, "pknn", refresh_every=50, n=5)
    lists = {str(case): items for case, (_, items) in enumerate(result.listed("pknn"))}
    scored = names_of(result.data, result.scored)
    expected = by_trec_eval(lists, {str(case): {e[1]: 1} for case, e in enumerate(scored)}, 5)
    assert 0.1 < expected["hit_rate@5"] < 0.9
    assert {name: result.models["pknn"][name] for name in expected} == pytest.approx(expected)


def test_diversity_follows_its_definitions():
    lists, popularity = np.array([[0, 1], [0, 2], [0, -1]]), np.array([10, 5, 1, 4, 0])
    shown = np.array([3, 1, 1, 0])
    assert diversity(lists, popularity) == pytest.approx(
        {
            "coverage": 3 / 4,
            "gini": np.abs(shown[:, None] - shown).mean() / (2 * shown.mean()),
            "entropy": stats.entropy(shown, base=2),
            "popularity": (3 * 10 + 5 + 1) / 5 / 10,
        }
    )


def test_with_one_list_for_each_user_the_test_is_the_paired_t_test():
    one, other = np.random.default_rng(0).random((2, 40))
    expected = stats.ttest_rel(one, other)
    _, low, high, p = estimate(one - other, np.arange(40) * 3)
    assert (low, high, p) == pytest.approx((*expected.confidence_interval(), expected.pvalue))


def test_many_alike_events_of_one_user_do_not_narrow_the_interval():
    values, users = np.random.default_rng(0).random(30), np.arange(30)
    assert estimate(values.repeat(50), users.repeat(50)) == pytest.approx(estimate(values, users))
