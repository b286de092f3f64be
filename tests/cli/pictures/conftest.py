import pytest

from oarlock.cli import extras


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def without_extras(monkeypatch):
    """Also makes a run quick: its plots take longer than its steps."""
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
