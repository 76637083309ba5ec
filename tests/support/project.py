"""A user's folder and database."""

import io
import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from importlib import import_module

import pandas as pd
import psycopg
import pytest

from ease_pipeline import cli
from ease_pipeline.core.errors import RejectedError
from ease_pipeline.core.settings_file import load_settings
from ease_pipeline.gate.checks import CHECKS
from ease_pipeline.jobs.commands import switch
from ease_pipeline.jobs.session.job import inspecting, open_job

EASE = [sys.executable, "-m", "ease_pipeline"]
SHOP = {"table": "orders", "user": "customer_id", "item": "product_id", "time": "created_at"}
SHOP_COLUMNS = "customer_id integer, product_id integer, created_at timestamptz"
PLAIN = {"regularization": 50, "plain": True}
ADJUSTED = {"plain": False, "trend": 1, "trend_half_life": "20d", "blend": 0.2, "recency_half_life": "30d"}
# This is for tests of other things, whose made-up last day is unlike those before it.
ANY_NEW_ROWS = {"warn_only": [name for name in CHECKS if name.startswith(("new_", "stopped_"))]}
# This is for tests of money, which add and edit the rows of past weeks.
ANY_ROWS = {"warn_only": list(CHECKS)}
# The settings under which the generated shop gets each way of storing a model.
LAYOUTS = {
    "dense": {},
    "dual": {"source": {"where": "customer_id <= 15"}},
    "sparse": {"model": {"solver": "sparse", "memory_limit": "130KB"}},
    "item-knn": {"model": {"kind": "item-knn"}},
    "user-knn": {"model": {"kind": "user-knn"}},
    "popularity": {"model": {"kind": "popularity"}},
}


def toml_value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml_value(member)}" for key, member in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def wait_for(condition, seconds=600):
    """The limit is long, since a first run on a slow machine also compiles the kernels."""
    deadline = time.monotonic() + seconds
    while True:
        if result := condition():
            return result
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


def wait_for_blocked_night(project):
    """The reader of events meets a locked source too, but gives up within three seconds."""
    wait_for(lambda: project.sql("SELECT FROM pg_locks WHERE NOT granted AND waitstart < now() - interval '4s'"))


def matrix(cases, cut):
    """Parameters of which `make test` runs the cut, and `make test-long` all."""
    parameters = []
    for case in cases:
        values = case if isinstance(case, tuple) else [case]
        parameters.append(pytest.param(*values, marks=() if case in cut else pytest.mark.long))
    return parameters


def outcomes(result):
    return {check["name"]: check["outcome"] for check in result["checks"]}


class Project:
    def __init__(self, folder, url):
        self.folder = folder
        self.url = url
        self.config = folder / "ease.toml"
        self.sections = {}

    def connect(self, **options):
        return psycopg.connect(self.url, **{"autocommit": True} | options)

    def sql(self, statement, *parameters, **options):
        with self.connect(**options) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description is not None else None

    def value(self, statement, *parameters):
        [(value,)] = self.sql(statement, *parameters)
        return value

    def column(self, statement, *parameters):
        return [value for (value,) in self.sql(statement, *parameters)]

    def frame(self, statement):
        with self.connect() as connection:
            cursor = connection.execute(statement)
            return pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description])

    def insert(self, table, rows):
        with self.connect() as connection:
            if isinstance(rows, pd.DataFrame):
                with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
                    copy.write(rows.to_csv(index=False, header=False))
            else:
                with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)

    def create(self, table, columns, rows=()):
        self.sql(f"CREATE TABLE {table} ({columns})")
        self.insert(table, rows)

    def open_shop(self, orders):
        self.create("orders", SHOP_COLUMNS, orders)
        self.configure(source=SHOP, model=PLAIN)

    def add_orders(self, customers=2):
        """A small night: each of these customers buys one thing that they did not have."""
        self.sql(
            """INSERT INTO orders
               SELECT customer, (SELECT min(product) FROM generate_series(1, 112) AS product WHERE product NOT IN (
                          SELECT product_id FROM orders WHERE customer_id = customer)), now()
               FROM generate_series(1, %s) AS customer""",
            customers,
        )

    def configure(self, **sections):
        """Merges into what is set already. None removes a key."""
        for name, keys in sections.items():
            merged = self.sections.get(name, {}) | keys
            self.sections[name] = {key: value for key, value in merged.items() if value is not None}
        lines = []
        for name, keys in self.sections.items():
            lines.append(f"[{name}]")
            lines += [f"{key} = {toml_value(value)}" for key, value in keys.items()]
        self.config.write_text("\n".join(lines), encoding="utf-8")

    @property
    def settings(self):
        return load_settings(self.config)

    @property
    def registry(self):
        with inspecting(self.settings) as (_, registry):
            return registry

    def flow(self, name, **parameters):
        flow = getattr(import_module(f"ease_pipeline.flows.{name}"), name)
        try:
            return flow(config=str(self.config), **parameters)
        except RejectedError as rejection:
            return rejection.outcome

    def run(self, **parameters):
        return self.flow("retrain", **parameters)

    def rollback(self, version=None, hold=False):
        with open_job("rollback", self.settings) as (job, runner):
            return switch.roll_back(job, runner, version, hold=hold).as_json()

    def promote(self, version):
        with open_job("promote", self.settings) as (job, runner):
            return switch.promote_version(job, runner, version).as_json()

    def stored_files(self):
        return {path: path.read_bytes() for path in self.folder.glob(".ease/**/*") if path.is_file()}

    @property
    def live(self):
        return self.value("SELECT max(version) FROM ease.recommendations")

    def lists(self, schema="ease"):
        return self.frame(
            f"SELECT user_id, rank, item_id, score, because_item_id FROM {schema}.recommendations ORDER BY 1, 2"
        )

    def start(self, *arguments, command=EASE, **environment):
        """None unsets a variable."""
        variables = {name: value for name, value in (os.environ | environment).items() if value is not None}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*command, *map(str, arguments)], cwd=self.folder, env=variables, text=True, **pipes)

    def ease(self, *arguments, status=0, **options):
        """In this process, unless `options` give it a command or an environment of its own."""
        if options:
            return self.finish(self.start(*arguments, **options), status)
        printed = io.StringIO()
        complaints = io.StringIO()
        with pytest.MonkeyPatch.context() as patch, redirect_stdout(printed), redirect_stderr(complaints):
            patch.chdir(self.folder)
            patch.setattr(sys, "argv", ["ease", *map(str, arguments)])
            ended = cli._run()
        assert ended == status, complaints.getvalue()
        return subprocess.CompletedProcess(arguments, status, printed.getvalue(), complaints.getvalue())

    def finish(self, process, status=0):
        try:
            printed, complaints = process.communicate(timeout=300)
        finally:
            process.kill()
        assert process.returncode == status, complaints
        assert "Traceback" not in complaints, complaints
        return subprocess.CompletedProcess(process.args, status, printed, complaints)

    def json(self, *arguments, **options):
        return json.loads(self.ease(*arguments, "--json", **options).stdout)


@contextmanager
def new_project(server, folder, options=""):
    """With an empty database of its own, which EASE_DATABASE_URL names meanwhile."""
    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(server.url, autocommit=True) as connection, pytest.MonkeyPatch.context() as patch:
        connection.execute(f"CREATE DATABASE {name} {options}")
        project = Project(folder, server.url.replace("/postgres?", f"/{name}?"))
        patch.setenv("EASE_DATABASE_URL", project.url)
        yield project
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
