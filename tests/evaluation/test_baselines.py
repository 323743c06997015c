import numpy as np
import pytest
from sklearn.linear_model import ElasticNet

from streamrec import Interactions, StreamrecError, evaluate, replay
from streamrec.evaluation import baselines
from streamrec.evaluation.baselines import BASELINES, Ease, ItemKnn, Rp3Beta, Slim, UserKnn
from streamrec.events.batch import DAY

SIMILARITIES = ["cosine", "jaccard", "dice", "asymmetric", "tversky"]
VARIANTS = [
    f"{knn}:{option}"
    for knn in ("itemknn", "userknn")
    for option in (
        *(f"similarity={name}" for name in SIMILARITIES[1:]),
        "weighting=tfidf",
        "weighting=bm25",
        "decay=0.01",
    )
]


@pytest.fixture(scope="module")
def past():
    rng = np.random.default_rng(0)
    users, items = (rng.random((40, 15)) < np.linspace(0.6, 0.2, 15)).nonzero()
    times = np.sort(rng.integers(50, size=len(users))) * DAY
    return Interactions(users, items, times, [f"u{n}" for n in range(40)], list("abcdefghijklmno"))


def assert_scores(model, past, expected):
    model.fit(past)
    scores = model.score(past)
    scores = scores.toarray() if hasattr(scores, "toarray") else scores
    assert scores == pytest.approx(expected, abs=2e-3)


def similarities(rows, name, shrink):
    shared = rows @ rows.T
    own, other = shared.diagonal()[:, None], shared.diagonal()
    norm = {
        "cosine": np.sqrt(own * other),
        "jaccard": own + other - shared,
        "dice": (own + other) / 2,
        "asymmetric": own**0.2 * other**0.8,
        "tversky": shared + 0.2 * (own - shared) + 0.7 * (other - shared),
    }[name]
    return shared / (norm + shrink) * (1 - np.eye(len(rows)))


@pytest.mark.parametrize("model", [*BASELINES, *VARIANTS])
def test_every_baseline_finds_the_obvious(frame, model):
    result = evaluate(frame, model, n=5)
    assert result.models[model]["recall@5"] > 0.3
    for user, items in result.listed(model):
        assert len(set(items)) == 5
        assert {item[:2] for item in items} == {f"g{int(user[1:]) % 6}"}


@pytest.mark.parametrize("name", SIMILARITIES)
def test_knn_equals_brute_force(past, name):
    matrix = past.matrix.toarray()
    options = {"similarity": name, "shrink": 3, "alpha": 0.2, "beta": 0.7}
    assert_scores(ItemKnn(**options), past, matrix @ similarities(matrix.T, name, 3).T)
    assert_scores(UserKnn(**options), past, similarities(matrix, name, 3) @ matrix)


def test_an_item_is_not_one_of_its_own_k_neighbours(past):
    close = similarities(past.matrix.toarray().T, "cosine", 10)
    has_all = Interactions(np.zeros(15, int), np.arange(15), np.zeros(15), ["ana"], past.item_ids)
    model = ItemKnn(k=2)
    model.fit(past)
    assert model.score(has_all).toarray()[0] == pytest.approx(np.sort(close)[:, -2:].sum(axis=1))


def test_decay_weighs_interactions_by_age(past):
    matrix = past.matrix.toarray()
    aged = past.weighted(np.exp(0.1 * (past.times - past.times.max()) / DAY)).toarray()
    assert_scores(UserKnn(decay=0.1), past, similarities(matrix, "cosine", 10) @ aged)
    hers = aged / aged.max(axis=1, keepdims=True)
    assert_scores(ItemKnn(decay=0.1), past, hers @ similarities(matrix.T, "cosine", 10))


def test_rp3beta_equals_brute_force(past):
    matrix = past.matrix.toarray()
    to_user, to_item = (m / m.sum(axis=1, keepdims=True) for m in (matrix.T, matrix))
    walk = to_user**0.7 @ to_item**0.7 / matrix.sum(axis=0) ** 0.4 * (1 - np.eye(15))
    assert_scores(Rp3Beta(alpha=0.7, beta=0.4), past, matrix @ walk)


@pytest.mark.parametrize("model", [Ease(regularization=5), Slim(l1=0.5, l2=5)])
def test_linear_models_equal_a_regression_for_each_item(past, model):
    matrix, slim = past.matrix.toarray().astype(float), isinstance(model, Slim)
    l1 = 0.5 if slim else 1e-6
    net = ElasticNet((l1 + 5) / 40, l1_ratio=l1 / (l1 + 5), fit_intercept=False, positive=slim)
    net.set_params(tol=1e-7, max_iter=10**5)
    others = [np.delete(matrix, item, axis=1) for item in range(15)]
    expected = [net.fit(rest, matrix[:, item]).predict(rest) for item, rest in enumerate(others)]
    assert_scores(model, past, np.transpose(expected))


class Indifferent:
    def __init__(self):
        self.fits = []

    def fit(self, past):
        self.fits.append(past)

    def score(self, histories):
        return np.full(histories.matrix.shape, -1.0)


def test_your_own_model_is_refitted_on_the_past_alone_and_falls_back_to_popularity(frame):
    model = Indifferent()
    result = replay(frame, [model, "popular"], score_last=0.9, refit_every=100, refresh_every=100)
    assert [len(past.users) for past in model.fits] == list(range(144, 1440, 100))
    assert set(model.fits[0].item_ids) == set(result.events()["item"][:144])
    assert result.listed("Indifferent") == result.listed("popular")


def test_your_own_model_can_be_named_by_its_path(frame):
    name = "streamrec.evaluation.baselines.P3Alpha"
    result = evaluate(frame, [name, "p3alpha"])
    assert result.listed(name) == result.listed("p3alpha")


def test_scores_of_the_wrong_shape_are_refused(frame):
    model = Indifferent()
    model.score = lambda histories: np.zeros(3)
    with pytest.raises(StreamrecError, match="one row for each user"):
        evaluate(frame, model)


def test_a_missing_extra_is_named(frame, monkeypatch):
    monkeypatch.setattr(baselines, "find_spec", lambda name: None)
    with pytest.raises(StreamrecError, match=r'pip install "\.\[baselines\]"'):
        evaluate(frame, "ials")
