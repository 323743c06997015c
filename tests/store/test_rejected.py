import pytest

from streamrec.engine.tombstones import Tombstones
from streamrec.events.batch import Rejection, Removal
from streamrec.store.rejected import without_forgotten


@pytest.mark.parametrize(
    ("user", "content"),
    [
        ("auth0|abc", "auth0|abc,x"),
        ("auth0|abc", "x,auth0|abc"),
        ("ana maria", "7;ana maria;soon"),
        ("a,b", "a,b|tent"),
        ("zoé", '{"who": "zo\\u00e9"'),
    ],
)
def test_an_id_is_found_whatever_sets_it_off(user, content):
    tombstones = Tombstones("00ff")
    tombstones.bury([Removal(user, None, 0)])
    hers, other = Rejection("cut short", "log:1", content), Rejection("cut short", "log:2", "bo,x")
    assert without_forgotten([hers, other], tombstones) == [other]
