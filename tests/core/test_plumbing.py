from importlib import import_module

import pytest

from ease_pipeline.cli.output import table
from ease_pipeline.core.sizes import parse_size
from ease_pipeline.core.user_cache import user_cache


@pytest.mark.parametrize(
    ("text", "size"),
    [("8GB", 8 * 10**9), (" 1.5 gb ", 15 * 10**8), ("512MiB", 2**29), ("130Kb", 130_000), ("2TIB", 2**41), ("7b", 7)],
)
def test_released_spellings_of_a_size_keep_their_meaning(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["8", "1,5GB", "8GB or so", "8Gbit", "8xb", "-1GB", ""])
def test_a_size_that_could_be_misread_is_refused(text):
    with pytest.raises(ValueError, match='such as "8GB"'):
        parse_size(text)


def test_the_cache_follows_xdg(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert user_cache() == tmp_path / ".cache" / "ease-pipeline"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
    assert user_cache() == tmp_path / "elsewhere" / "ease-pipeline"


def test_a_table_keeps_its_cells_as_text_and_each_row_on_one_line(capsys):
    cell = "[red]x[/red] :smile: " * 20
    table(["name", "n"], [[cell, 1], ["a\nb\x1b", None], ["茶", 2]])
    lines = [line.rstrip() for line in capsys.readouterr().out.splitlines()]
    assert lines[1:] == [f"{cell}  1", "a\\nb\\x1b", f"茶{' ' * len(cell)}2"]


def test_the_flows_have_one_import_path():
    with pytest.raises(ImportError, match=r"Import ease_pipeline\.flows"):
        import_module("flows.retrain")
