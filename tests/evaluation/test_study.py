import numpy as np
import pytest
from scipy import special

from streamrec import Interactions, evaluate
from streamrec.evaluation.study import Study, posterior_mean
from streamrec.models import pknn
from streamrec.models.settings import PknnSettings


@pytest.mark.parametrize(
    ("r", "users", "y", "mean"),
    [(20, 100, 0.05, 0.140170), (20, 100, 0.3, 0.032554), (3, 10, 0.001, 0.155884)],
)
def test_the_posterior_mean_has_its_known_values(r, users, y, mean):
    assert posterior_mean(r, users - r, y, 2.01, 20) == pytest.approx(mean, abs=1e-6)


@pytest.mark.parametrize(("r", "s", "y"), [(2000, 1500, 0.3), (100, 5000, 0.6), (1, 0, 0.99)])
def test_the_posterior_mean_equals_a_fine_sum(r, s, y):
    x = (np.arange(10**6) + 0.5) / 10**6
    density = r * np.log((1 - y) * x + y) + 1.01 * np.log(x) + (19 + s) * np.log1p(-x)
    assert posterior_mean(r, s, y, 2.01, 20) == pytest.approx(x @ special.softmax(density), 1e-3)


def test_unchanged_it_is_the_production_model(frame):
    models = {"study": Study(PknnSettings(k=7, alpha=0.3)), "pknn": "pknn:k=7,alpha=0.3"}
    result = evaluate(frame, models, n=3)
    assert result.listed("study") == result.listed("pknn")


@pytest.mark.parametrize("change", ["summed", "mean", "negative"])
def test_each_variant_equals_brute_force(change):
    has = np.random.default_rng(1).random((300, 8)) < np.linspace(0.7, 0.2, 8)
    users, items = has.nonzero()
    past = Interactions(users, items, users, list(map(str, range(300))), list("abcdefgh"))
    model = Study(PknnSettings(k=4, c=0.5), **{change: True})
    model.fit(past)
    scores, point = model.score(past), posterior_mean if change == "mean" else pknn.influence
    for target in range(8):
        others = np.delete(has, target, axis=1)
        events = np.hstack([others, ~others]) if change == "negative" else others
        r, s = events[has[:, target]].sum(axis=0), events[~has[:, target]].sum(axis=0)
        chosen = special.betaincinv(r + 2.01, s + 10, 0.01).argsort()[-4:]
        y = 0.5 * has[:, target].mean()
        x = events[:, chosen] * point(r[chosen], s[chosen], y, 2.01, 20)
        missed = (1 - x).prod(axis=1) * (1 - y)
        expected = x.sum(axis=1) + y if change == "summed" else -np.log(missed)
        assert scores[:, target] == pytest.approx(expected)
