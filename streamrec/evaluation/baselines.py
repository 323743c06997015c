"""Well-known batch models, from similaripy, implicit and scikit-learn.

Each is a dataclass of its options, so `itemknn:k=50,shrink=10` is checked like any other setting.
"""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from msgspec import Meta
from scipy import linalg, sparse

from streamrec.errors import SettingsError
from streamrec.evaluation.fitted import Interactions
from streamrec.events.batch import DAY
from streamrec.models.rows import Array

Count = Annotated[int, Meta(ge=1, le=100_000)]
Amount = Annotated[float, Meta(ge=0, le=1e9)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]


@dataclass
class _Model:
    needs: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        if not all(map(find_spec, self.needs)):
            raise SettingsError(
                'this baseline needs an extra, so run pip install ".[baselines]" in the checkout'
            )
        self._weights: Any = None

    def score(self, histories: Interactions) -> Array:
        """Most baselines end as a matrix of weights from item to item."""
        return histories.matrix @ self._weights


@dataclass
class _Knn(_Model):
    """`alpha` is for the asymmetric cosine and Tversky, `beta` for Tversky, `decay` is per day."""

    needs: ClassVar[tuple[str, ...]] = ("similaripy", "implicit")
    k: Count = 100
    similarity: Literal["cosine", "jaccard", "dice", "asymmetric", "tversky"] = "cosine"
    shrink: Amount = 10.0
    alpha: Amount = 0.5
    beta: Amount = 0.5
    weighting: Literal["none", "tfidf", "bm25"] = "none"
    decay: Amount = 0.0

    def nearest(self, rows: Any, others: Any, itself: Any) -> sparse.csr_array:
        """For each row, the k most similar of `others`, except those marked in `itself`."""
        import similaripy

        function, options = {
            "cosine": (similaripy.cosine, {}),
            "jaccard": (similaripy.jaccard, {}),
            "dice": (similaripy.dice, {}),
            "asymmetric": (similaripy.asymmetric_cosine, {"alpha": self.alpha}),
            "tversky": (similaripy.tversky, {"alpha": self.alpha, "beta": self.beta}),
        }[self.similarity]
        return _top(function, rows, others, self.k, itself, shrink=self.shrink, **options)

    def weigh(self, matrix: Any) -> sparse.csr_matrix:
        """Columns that occur in many rows count for less."""
        from implicit.nearest_neighbours import bm25_weight, tfidf_weight

        if self.weighting == "none":
            return matrix.tocsr()
        weighted = (tfidf_weight if self.weighting == "tfidf" else bm25_weight)(matrix.copy())
        return weighted.tocsr().maximum(0)

    def decayed(self, interactions: Interactions, now: Array) -> sparse.csr_matrix:
        return interactions.weighted(np.exp(-self.decay * (now - interactions.times) / DAY))


@dataclass
class ItemKnn(_Knn):
    """An item scores its similarity to those of its k neighbours that the user has.

    With `decay`, her older items count for less (Ding and Li 2005).
    """

    def fit(self, past: Interactions) -> None:
        items = self.weigh(past.matrix.T)
        self._weights = self.nearest(items, items, sparse.eye(items.shape[0])).T.tocsr()

    def score(self, histories: Interactions) -> Array:
        newest = histories.times[np.bincount(histories.users).cumsum() - 1]
        return self.decayed(histories, newest[histories.users]) @ self._weights


@dataclass
class UserKnn(_Knn):
    """An item scores the similarity of those of the user's k neighbours who have it.

    With `decay`, their older items count for less.
    """

    def fit(self, past: Interactions) -> None:
        self._users = self.weigh(past.matrix)
        self._items = self.decayed(past, past.times.max())
        self._rows = {user: row for row, user in enumerate(past.user_ids)}

    def score(self, histories: Interactions) -> Array:
        itself = sparse.dok_array((len(histories.user_ids), len(self._rows)))
        for at, user in enumerate(histories.user_ids):
            if user in self._rows:
                itself[at, self._rows[user]] = 1
        return self.nearest(histories.matrix, self._users, itself) @ self._items


@dataclass
class P3Alpha(_Model):
    """A random walk from item to user to item, with each step's chance to the power `alpha`."""

    needs: ClassVar[tuple[str, ...]] = ("similaripy",)
    k: Count = 200
    alpha: Amount = 1.0

    def fit(self, past: Interactions) -> None:
        self.walk(past, beta=0.0)

    def walk(self, past: Interactions, beta: float) -> None:
        import similaripy

        items, itself = past.matrix.T.tocsr(), sparse.eye(len(past.item_ids))
        options = {"alpha": self.alpha, "beta": beta}
        self._weights = _top(similaripy.rp3beta, items, items, self.k, itself, **options)


@dataclass
class Rp3Beta(P3Alpha):
    """P3α, divided by the target's popularity to the power `beta`."""

    beta: Amount = 0.5

    def fit(self, past: Interactions) -> None:
        self.walk(past, self.beta)


@dataclass
class Ease(_Model):
    """Steck's closed-form linear autoencoder.

    It inverts a dense matrix, so it takes only the most popular `items`: 10,000 need about 2 GB.
    """

    regularization: Positive = 500.0
    items: Count = 10_000

    def fit(self, past: Interactions) -> None:
        matrix = past.matrix[:, : self.items]
        gram = (matrix.T @ matrix).toarray()
        gram[np.diag_indices_from(gram)] += self.regularization
        weights = linalg.inv(gram, overwrite_a=True)
        weights /= -weights.diagonal()
        np.fill_diagonal(weights, 0)
        self._weights = np.ascontiguousarray(weights)

    def score(self, histories: Interactions) -> Array:
        scores = histories.matrix[:, : self.items] @ self._weights
        return np.pad(scores, ((0, 0), (0, len(histories.item_ids) - scores.shape[1])))


@dataclass
class Ials(_Model):
    """Implicit alternating least squares. A user's factors are solved from her current history."""

    needs: ClassVar[tuple[str, ...]] = ("implicit",)
    factors: Annotated[int, Meta(ge=1, le=4096)] = 64
    regularization: Positive = 10.0
    alpha: Positive = 2.0
    iterations: Count = 15

    def fit(self, past: Interactions) -> None:
        from implicit.cpu.als import AlternatingLeastSquares
        from threadpoolctl import threadpool_limits

        # implicit brings its own threads, and BLAS's would fight them.
        with threadpool_limits(1, "blas"):
            model = AlternatingLeastSquares(
                self.factors,
                self.regularization,
                self.alpha,
                iterations=self.iterations,
                random_state=0,
            )
            model.fit(past.matrix, show_progress=False)
        self._model = model

    def score(self, histories: Interactions) -> Array:
        from threadpoolctl import threadpool_limits

        model = self._model
        with threadpool_limits(1, "blas"):
            factors = model.recalculate_user(histories.user_ids, histories.matrix)
        return factors @ model.item_factors.T


@dataclass
class Slim(_Model):
    """SLIM: a non-negative elastic net for each item, on its k nearest items by cosine."""

    needs: ClassVar[tuple[str, ...]] = ("similaripy", "sklearn")
    k: Count = 200
    l1: Positive = 1.0
    l2: Amount = 100.0

    def fit(self, past: Interactions) -> None:
        import similaripy
        from sklearn.linear_model import enet_path

        items = past.matrix.T.tocsr()
        weights = _top(similaripy.cosine, items, items, self.k, sparse.eye(items.shape[0]))
        gram, users = (items @ items.T).astype(np.float64), items.shape[1]
        penalty = self.l1 + self.l2
        for item in np.diff(weights.indptr).nonzero()[0]:
            row = slice(*weights.indptr[item : item + 2])
            sources = weights.indices[row]
            shared = gram[sources][:, np.append(sources, item)].toarray()
            # Given the products, the solver reads only the shape of the data.
            weights.data[row] = enet_path(
                np.broadcast_to(0.0, (users, len(sources))),
                items[item].toarray().ravel().astype(np.float64),
                l1_ratio=self.l1 / penalty,
                alphas=[penalty / users],
                precompute=shared[:, :-1].copy(),
                Xy=shared[:, -1].copy(),
                positive=True,
                check_input=False,
            )[1].ravel()
        weights.eliminate_zeros()
        self._weights = weights.T.tocsr()


def _top(function: Any, rows: Any, others: Any, k: int, itself: Any, **options: Any) -> Any:
    return function(
        rows,
        others.T,
        k=k,
        filter_cols=sparse.csr_array(itself),
        verbose=False,
        format_output="csr",
        **options,
    )


BASELINES: dict[str, Any] = {
    "itemknn": ItemKnn,
    "userknn": UserKnn,
    "p3alpha": P3Alpha,
    "rp3beta": Rp3Beta,
    "ease": Ease,
    "ials": Ials,
    "slim": Slim,
}
