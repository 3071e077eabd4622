"""An empty folder for each test."""

from solution import parse_settings


def test_read_back(tmp_path):
    path = tmp_path / "app" / "settings.ini"
    path.parent.mkdir()
    path.write_text("a=1\nb=2\n")
    assert parse_settings(path.read_text()) == {"a": "1", "b": "2"}


def test_empty(tmp_path):
    assert list(tmp_path.iterdir()) == []
