import pytest

from doorward.services.face_matcher import sface_graph
from doorward.services.face_matcher.sface_cache import rebuilt_sface


@pytest.fixture
def rebuilds(models, monkeypatch, tmp_path):
    calls = []
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
    monkeypatch.setattr(sface_graph, "sface_as_tflite", lambda *given: calls.append(given) or b"a model")
    return calls


def test_a_kept_model_serves_until_it_is_damaged(rebuilds, tmp_path):
    assert rebuilt_sface(112) == rebuilt_sface(112) == b"a model"
    assert len(rebuilds) == 1
    [kept] = (tmp_path / "doorward").iterdir()
    kept.write_bytes(kept.read_bytes()[:-1] + b"x")
    assert rebuilt_sface(112) == b"a model"
    assert len(rebuilds) == 2


def test_it_starts_with_nowhere_to_keep_the_model(rebuilds, tmp_path):
    (tmp_path / "doorward").touch()
    assert rebuilt_sface(112) == b"a model"
