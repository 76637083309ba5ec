import pytest

from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.settings_file import load_settings

SOURCE = '[source]\ntable = "t"\nuser = "u"\nitem = "i"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SOURCE + 'tiem = "t"', "source.tiem: unknown key. Did you mean time?"),
        (SOURCE + "[modle]", "Did you mean model?"),
        (SOURCE + "k = 5", "source.k: it belongs under [publish]"),
        (
            SOURCE + "[model]\nregularization = 0",
            "model.regularization = 0: it should be greater than 0, or it should be 'auto'",
        ),
        (SOURCE + "[model]\nregularization = nan", "finite"),
        (SOURCE + '[model]\nmemory_limit = "lots"', 'such as "8GB"'),
        (SOURCE + 'aggregate = "last"', "needs a time column"),
        (SOURCE + '[publish]\nactive_within = "9d"', "publish.active_within needs a time column"),
        (SOURCE + 'query = "SELECT 1"', "exactly one of table and query"),
        (SOURCE + 'event = "e"', "set source.goal"),
        (SOURCE + 'time = "t"\nwindow = "6 months"', '"180d"'),
        (SOURCE + '[schedule]\ncron = "0 3 * *"', "five cron fields"),
        (SOURCE + '[schedule]\ntimezone = "CEST"', "IANA"),
        (SOURCE + "[publish]\nk = true", "publish.k = True"),
        ('[source]\ntable = "t"\nuser = "u"', "source.item: it is missing"),
        ("[source]\ntable = orders", "line 2"),
        (
            SOURCE + "[gate]\nmax_shrink = 0.25",
            "gate.max_shrink: this key was removed. Make it an entry of gate.limits: limits = { row_count = 0.25 }",
        ),
        (SOURCE + "[gate]\nlimits = { row_count = 2 }", "gate.limits.row_count = 2: it should be less than"),
    ],
)
def test_a_mistake_is_named_with_its_fix(tmp_path, text, message):
    (tmp_path / "ease.toml").write_text(text)
    with pytest.raises(UsageError) as caught:
        load_settings(tmp_path / "ease.toml")
    assert message in str(caught.value)


def test_credentials_in_a_place_are_refused_and_not_repeated(tmp_path):
    (tmp_path / "ease.toml").write_text(SOURCE + '[store]\nartifacts = "s3://key:hunter2@bucket"')
    with pytest.raises(UsageError, match="credentials in the environment") as caught:
        load_settings(tmp_path / "ease.toml")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("line", ['where = ["hunter2"]', '[model]\ndask_scheduler = ["tls://me:hunter2@dask"]'])
def test_faulty_sql_and_secrets_are_not_repeated(tmp_path, line):
    (tmp_path / "ease.toml").write_text(SOURCE + line)
    with pytest.raises(UsageError, match="valid string") as caught:
        load_settings(tmp_path / "ease.toml")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows_and_paths_relative_to_the_file(tmp_path, encoding):
    (tmp_path / "ease.toml").write_text(SOURCE + '[store]\npath = "état"', encoding=encoding, newline="\r\n")
    assert load_settings(tmp_path / "ease.toml").home == tmp_path / "état"
