import functools
import re
from pathlib import Path

import pytest

from streamrec.errors import SettingsError
from streamrec.settings import Settings, declared, model_part, named, override

ROOT = Path(__file__).parents[1]


def test_assignments_win_over_variables_and_those_over_the_file(tmp_path, monkeypatch):
    config = tmp_path / "config.toml"
    config.write_text('namespace = "shop"\n[pknn]\nk = 1\nq = 0.1\nc = 0.5\n')
    monkeypatch.setenv("STREAMREC_PKNN_K", "2")
    monkeypatch.setenv("STREAMREC_PKNN__Q", "0.2")
    monkeypatch.setenv("STREAMREC_STREAM_CLIENT_SECURITY_PROTOCOL", "SSL")
    monkeypatch.setenv("STREAMREC_SERVICE_PORT", "set by Kubernetes")
    values = named(config, ["pknn.k=3", "topic=views, orders"])
    settings = override(Settings(), values)
    assert (settings.pknn.k, settings.pknn.q, settings.pknn.c) == (3, 0.2, 0.5)
    assert (settings.namespace, settings.topic) == ("shop", ["views", "orders"])
    assert settings.stream.client == {"security_protocol": "SSL"}
    assert model_part(values).keys() == {"pknn.k", "pknn.q", "pknn.c"}


@pytest.mark.parametrize(
    ("assignment", "complaint"),
    [
        ("pknn.kk=1", "did you mean pknn.k"),
        ("pknn.k=0", "pknn.k.*>= 1"),
        ("pknn.q=nan", "pknn.q"),
        ("timepop.tau=inf", "timepop.tau"),
        ("pknn.k=many", "pknn.k.*int"),
        ("retain=soon", "not a duration"),
        ("trending.time_constant=2d", "one of 1h"),
        ("pknn.k", "NAME=VALUE"),
    ],
)
def test_a_wrong_setting_is_named(assignment, complaint):
    with pytest.raises(SettingsError, match=complaint):
        override(Settings(), named(None, [assignment]))


def test_a_misspelt_variable_is_refused(monkeypatch):
    monkeypatch.setenv("STREAMREC_NAMESPCE", "shop")
    with pytest.raises(SettingsError, match="STREAMREC_NAMESPACE"):
        named()


def test_the_docs_list_every_setting_with_its_default():
    page = (ROOT / "docs/settings.md").read_text()
    listed = dict(re.findall(r"^\| `([\w.]+)` \| `?([^`|]*)`? ?\|", page, re.MULTILINE))
    defaults = {
        name: functools.reduce(getattr, name.split("."), Settings()) for name, _ in declared()
    }
    assert listed == {
        name: "" if value in (None, "", (), [], {}) else str(value).replace("False", "false")
        for name, value in defaults.items()
    }


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
