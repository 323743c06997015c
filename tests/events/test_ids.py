import subprocess
import sys

import numpy as np
import pytest

from streamrec.events.ids import clean_id


@pytest.mark.parametrize(
    "value", [17850, 17850.0, "17850.0", " 17850 ", "17850.00", np.int64(17850)]
)
def test_a_whole_number_has_one_spelling(value):
    assert clean_id(value) == "17850"


@pytest.mark.parametrize("text", ["007", "007.0", "1.10", "Nan", "1e5", "a b", "zoë", "x" * 512])
def test_text_stays_as_it_is(text):
    assert clean_id(text) == text


@pytest.mark.parametrize(
    "value",
    [
        None,
        "",
        " ",
        "NA",
        "null",
        float("nan"),
        True,
        {},
        [],
        "x" * 513,
        "a\ud800",
        1e18,
        "1.2E+11",
    ],
    ids=ascii,
)
def test_these_are_no_ids(value):
    assert clean_id(value) is None


def test_the_module_is_light():
    code = "import sys, streamrec.events.ids; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
