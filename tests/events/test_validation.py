import pandas as pd
import pytest

from streamrec.engine.tombstones import Tombstones
from streamrec.events.batch import Removal
from streamrec.events.logs import read_frame
from streamrec.events.settings import InputSettings
from streamrec.store.rejected import without_forgotten


@pytest.mark.parametrize(
    "user", ["auth0|a1", "ana maria", "urn:user:1", "O'Neil, A", 'a "b" c', "a@b.org", "17850"]
)
def test_forget_finds_the_rejected_rows_of_any_id(read, decode, outcome, user):
    frame = pd.DataFrame({"user": ["bo", user], "item": ["tent", None], "time": 1_700_000_000})
    message = {"user": user, "item": None}
    rejected = [
        *outcome(read_frame(frame, InputSettings())).rejected,
        *read(frame.to_csv(index=False)).rejected,
        *decode(message, {"padding": "x" * 2_000} | message).rejected,
    ]
    tombstones = Tombstones("ab" * 16)
    tombstones.bury([Removal("bo", None, 0)])
    assert len(without_forgotten(rejected, tombstones)) == 4
    tombstones.bury([Removal(user, None, 0)])
    assert without_forgotten(rejected, tombstones) == []
