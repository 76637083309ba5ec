import json
import logging
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from ease_pipeline.core.errors import UsageError
from ease_pipeline.jobs.session.alerts import alerting
from ease_pipeline.jobs.session.job import open_job
from tests.support.project import ADJUSTED, EASE


def test_the_commands_in_turn(shop):
    assert shop.json("status", status=4)["version"] is None
    assert "Published version 1" in shop.ease("run", command=EASE).stdout
    assert shop.json("status")["status"] == "fresh"
    assert "stale" in shop.ease("status", "--max-age", "0s", status=4).stdout
    listed = shop.json("recommend", 3, "-k", 2)
    assert [row["item_id"] for row in listed] == shop.column("SELECT item_id FROM ease.recommend(3, 2)")
    first_digits = f"{listed[0]['score']:.3f}"[:-1]  # The last digit may be rounded either way.
    assert f"scores {first_digits}" in shop.ease("explain", 3, listed[0]["item_id"]).stdout
    shop.sql("DELETE FROM orders WHERE customer_id > 300")
    rejection = shop.ease("run", "--json", status=3, command=EASE)
    assert json.loads(rejection.stdout)["status"] == "rejected"
    assert "ease promote 2" in rejection.stderr
    assert "past_rows" in shop.ease("versions").stdout
    assert shop.json("promote", 2)["version"] == shop.live == 2
    assert json.loads(shop.ease("--json", "--config", shop.config, "rollback").stdout)["version"] == shop.live == 1
    assert "Version 7 does not exist" in shop.ease("rollback", 7, status=2).stderr


def test_evaluate_publishes_nothing(shop):
    assert shop.json("evaluate")["metrics"].keys() >= {"ease", "item-knn", "user-knn", "popularity"}
    assert shop.value("SELECT to_regnamespace('ease')") is None


def test_a_second_run_stops_while_looking_goes_on(shop):
    shop.run()
    with open_job("run", shop.settings):
        assert "Another run is working on the schema ease" in shop.ease("run", status=5, command=EASE).stderr
        assert shop.json("status")["version"] == 1
        idle = (
            "SELECT backend_xmin FROM pg_stat_activity WHERE datname = current_database() "
            "AND state = 'idle in transaction'"
        )
        assert shop.sql(idle) == [(None,)]


def test_help_imports_nothing_heavy(database):
    code = (
        "import sys, ease_pipeline.cli; "
        "print({'numpy', 'prefect', 'pydantic', 'psycopg', 'rich.console'} & set(sys.modules))"
    )
    assert database.ease("-c", code, command=[sys.executable]).stdout.strip() == "set()"
    assert database.ease("--version").stdout.startswith("ease-pipeline ")
    assert "rollback" in database.ease("--help").stdout


def test_the_webhook_hears_of_rejections_and_failures_only(shop, webhook, caplog):
    caplog.set_level(logging.INFO)
    webhook.status = 500
    shop.run()
    shop.sql("DELETE FROM orders WHERE customer_id > 300")
    shop.run()
    shop.sql("DROP TABLE orders")
    complaints = shop.ease("run", status=2).stderr
    assert [(message["status"], message["version"]) for message in webhook.received] == [
        ("rejected", 2),
        ("failed", None),
    ]
    assert "status 500" in complaints
    assert "secret-token" not in complaints + caplog.text


@pytest.mark.parametrize(
    ("url", "plugin", "key"),
    [
        ("https://discord.com/api/webhooks/123456789/secret-token", "discord.NotifyDiscord", "content"),
        ("https://canary.discord.com/api/v10/webhooks/123456789/secret-token", "discord.NotifyDiscord", "content"),
        (
            "https://chat.googleapis.com/v1/spaces/AAA/messages?key=k&token=secret-token",
            "google_chat.NotifyGoogleChat",
            "text",
        ),
    ],
)
def test_discord_and_google_chat_get_a_body_that_they_take(database, webhook, monkeypatch, caplog, url, plugin, key):
    monkeypatch.setattr(f"apprise.plugins.{plugin}.notify_url", os.environ["EASE_WEBHOOK_URL"])
    monkeypatch.setenv("EASE_WEBHOOK_URL", url)
    caplog.set_level(logging.DEBUG)
    with pytest.raises(UsageError), alerting("run"):
        raise UsageError("@everyone " + "long " * 2000)
    [body] = webhook.received
    assert body[key].startswith("ease run failed: ")
    assert "@everyone" not in body[key]
    assert "status" not in body
    assert len(body[key]) <= {"content": 2000, "text": 4000}[key]
    assert "secret-token" not in caplog.text


def test_evaluating_in_slices_shows_trending_items_and_says_how_they_compare(shop):
    shop.configure(model=ADJUSTED)
    found = shop.json("evaluate", "--slices")
    assert found["slices"] == 5
    assert "trending" in found["metrics"]
    assert "better than trending items" in found["detail"]
    shop.configure(model={"kind": "popularity"})
    assert "Personal lists are better" not in shop.ease("evaluate", "--slices").stdout


def test_a_terminal_shows_how_far_long_steps_are_and_a_log_does_not(shop):
    shop.configure(model={"regularization": None})
    screen, terminal = pty.openpty()
    shown = b""
    with subprocess.Popen(
        [*EASE, "run"], cwd=shop.folder, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as run:
        os.close(terminal)
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while piece := os.read(screen, 65_536):
                shown += piece
    assert run.returncode == 0
    for words in ("extract: reading rows", "tune: choosing the formula", "score: making the lists"):
        assert re.search(rf"{words} \S*\s*\d+%", shown.decode()), words
    assert "making the lists" not in shop.ease("run", "--force").stderr
