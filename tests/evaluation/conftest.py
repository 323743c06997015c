import pytest

from tests.evaluation.support import frame_of, tastes


@pytest.fixture(scope="session")
def frame():
    return frame_of(tastes())


@pytest.fixture(scope="session")
def log(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "tastes.csv"
    frame.to_csv(path, index=False)
    return path
