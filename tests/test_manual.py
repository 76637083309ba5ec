"""The manual's examples run, and its reference lists are complete."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import ease_pipeline
from ease_pipeline.cli import app
from ease_pipeline.core.settings_file import KEYS
from ease_pipeline.onboarding.demo import shop as generated
from ease_pipeline.onboarding.demo import simulation
from ease_pipeline.onboarding.demo.setup import SETTINGS, SIMULATED
from ease_pipeline.onboarding.demo.traffic import views_and_carts
from ease_pipeline.postgres.queries import query
from tests.support.clock import MIDNIGHT

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text() for path in (ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md")))
}


def examples(language):
    """The manual's blocks of code in that language. Those on HTTP need a running API, and have a test in api/."""
    found = []
    for text in [text for path, text in PAGES.items() if path.name != "http.md"]:
        found += re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert found
    return found


def page(name):
    return PAGES[ROOT / "docs" / f"{name}.md"]


# These settings read tables that the demo's shop lacks.
RECIPES = re.findall(r"```toml\n(.*?)```", page("stock") + page("source"), re.DOTALL)
# These settings name no source, and so work only when they are added to others.
FRAGMENTS = [settings for settings in examples("toml") if "[source]" not in settings]


@pytest.fixture
def demo_shop(project):
    orders = generated.orders(MIDNIGHT, customers=600)
    showings, _ = simulation.simulate(orders, MIDNIGHT)
    project.sql(query("create_demo_shop"))
    project.insert("shop.products", generated.products())
    project.insert("shop.customers", generated.customers(600))
    project.insert("shop.tracking", showings[:500])
    project.insert("shop.orders", orders)
    for table, rows in views_and_carts(orders, MIDNIGHT).items():
        project.insert(f"shop.{table}", rows)
    project.config.write_text(examples("toml")[0])
    return project


def test_settings_examples_and_sql_recipes(demo_shop):
    whole_files = [settings for settings in examples("toml") if settings not in RECIPES + FRAGMENTS]
    for settings in whole_files:
        demo_shop.config.write_text(settings)
        assert demo_shop.run()["status"] == "published"
    simulated = SIMULATED.format(simulation.EXPERIMENT, *simulation.experiment_days(MIDNIGHT.date()))
    demo_shop.config.write_text("\n".join([SETTINGS, simulated, *FRAGMENTS]))
    result = demo_shop.run()
    assert result["status"] == "published"
    assert demo_shop.json("status")["warnings"] == []
    for name in re.findall(r"placements\.(\w+)", "".join(FRAGMENTS)):
        assert demo_shop.json("recommend", 42, "--placement", name, "--items", 29), name
    for recipe in examples("sql"):
        assert demo_shop.sql(recipe) != [], recipe
        if recipe.startswith("INSERT"):
            demo_shop.ease("impact")
    for line in re.findall(r"^ease .*", page("placements"), re.MULTILINE):
        assert demo_shop.ease(*shlex.split(line)[1:]).stdout
    assert not [key for key in result if f"`{key}`" not in page("commands")]
    checks = {re.sub(r"^events\..*", "events.NAME", check["name"]) for check in result["checks"]}
    assert not [name for name in checks if f"`{name}`" not in page("gate")]
    for view in demo_shop.column("SELECT viewname FROM pg_views WHERE schemaname = 'ease'"):
        columns = ", ".join(demo_shop.frame(f"TABLE ease.{view} LIMIT 0"))
        assert f"| `{view}` | `{columns}`" in page("sql")


def test_the_recipes_for_stock_cancellations_merges_and_dbt(demo_shop):
    shop = demo_shop
    stock, cancelled, merged, from_dbt = RECIPES
    shop.sql("""CREATE TABLE shop.stock AS SELECT id AS product_id, 1 AS quantity FROM shop.products;
                CREATE TABLE shop.cancellations (order_id int); CREATE TABLE shop.merges (old_id int, new_id int);
                CREATE TABLE shop.hidden (customer_id int, product_id int)""")

    def run(settings):
        shop.config.write_text(f"{settings}[model]\nplain = true\nregularization = 50\n")
        assert shop.run()["status"] == "published"

    def items(call):
        return set(shop.column(f"SELECT item_id FROM ease.{call}"))

    run(stock)
    [first] = items("recommend(42, 1)")
    shop.sql("UPDATE shop.stock SET quantity = 0 WHERE product_id = %s", first)
    shop.ease("rules")
    assert first not in items("recommend(42)")

    had = {user: items(f"recommend_again({user}, 999)") for user in (1, 2, 3)}
    shop.sql("INSERT INTO shop.cancellations SELECT order_id FROM shop.orders WHERE customer_id = 1")
    run(cancelled)
    assert had[1]
    assert items("recommend_again(1)") == set()

    shop.sql("INSERT INTO shop.merges VALUES (2, 3)")
    shop.sql("INSERT INTO shop.hidden SELECT 2, item_id FROM ease.recommend_again(3, 1)")
    hidden = set(shop.column("SELECT product_id FROM shop.hidden"))
    run(merged)
    assert items("recommend_again(3, 999)") - {first} == (had[2] | had[3]) - hidden

    def build_as_dbt_does():
        select = examples("jinja")[0].splitlines()[1].replace('{{ ref("orders") }}', "shop.orders")
        shop.sql(f"""CREATE SCHEMA IF NOT EXISTS analytics; CREATE TABLE analytics.next AS {select} ORDER BY random();
                     DROP TABLE IF EXISTS analytics.interactions CASCADE;
                     ALTER TABLE analytics.next RENAME TO interactions""")

    build_as_dbt_does()
    run(from_dbt)
    build_as_dbt_does()
    again = shop.run()
    assert again["status"] == "unchanged"
    assert again["rows_read"] == 0


def test_the_calls_from_python(demo_shop):
    demo_shop.run()
    for code in [code for code in examples("python") if code in page("pages")]:
        found = {}
        exec(code, found)
        assert len(found["items"]) == 10


def test_on_the_demos_shop_the_default_beats_every_baseline(project):
    project.sql(query("create_demo_shop"))
    project.insert("shop.products", generated.products())
    project.insert("shop.orders", generated.orders(MIDNIGHT))
    project.config.write_text(SETTINGS)
    reached = {name: values["ndcg@10"] for name, values in project.json("evaluate")["metrics"].items()}
    assert reached.pop("ease") > 1.05 * max(reached.values()), reached


def test_python_examples_and_a_work_pool(demo_shop, prefect):
    prefect.post("/work_pools/", json={"name": "default", "type": "process"}).raise_for_status()
    for code in [code for code in examples("python") if code not in page("pages")]:
        subprocess.run([sys.executable, "-c", code], cwd=demo_shop.folder, check=True)
    deployment = prefect.get("/deployments/name/retrain/nightly").json()["id"]
    prefect.post(f"/deployments/{deployment}/create_flow_run", json={}).raise_for_status()
    demo_shop.ease("worker", "start", "--pool", "default", "--run-once", command=[sys.executable, "-m", "prefect"])
    assert demo_shop.live == 1


def test_the_task_for_an_orchestrator(demo_shop, monkeypatch):
    monkeypatch.chdir(demo_shop.folder)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    code = next(code for code in examples("python") if "def retrain" in code)
    task = {}
    exec(code, task)
    demo_shop.config.write_text(examples("toml")[0] + "[model]\nplain = true\nregularization = 50\n")
    assert task["retrain"]() == 1
    demo_shop.config.write_text("[source]")
    with pytest.raises(RuntimeError, match="user"):
        task["retrain"]()


def test_the_public_names_are_listed():
    assert not [name for name in ease_pipeline.__all__ if f"{name}`" not in page("python")]


def test_every_setting_and_command_is_described():
    sections = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", page("settings"), re.DOTALL | re.MULTILINE))
    for section, keys in KEYS.items():
        assert not [key for key in keys if f"`{key}`" not in sections[section]], section
    commands = [
        command.callback.__name__
        for group in app.registered_groups
        for command in group.typer_instance.registered_commands
    ]
    assert not [name for name in commands if f"| `ease {name}" not in page("commands")]


def test_links_lead_somewhere():
    for path, text in PAGES.items():
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
            target = (path.parent / file).resolve() if file else path
            assert target.exists(), file
            if anchor:
                heading = anchor.replace("-", "[-,. ]+")
                assert re.search(rf"(?im)^#+ {heading}$", PAGES[target]), anchor


def test_the_tutorial(project):
    (project.folder / "orders.csv").write_text(examples("csv")[0])
    blocks = re.findall(r"```sh\n(.*?)```", page("tutorial"), re.DOTALL)
    *commands, last_line = "".join(blocks).splitlines()
    printed = [project.ease(*shlex.split(line)[1:]).stdout for line in commands]
    assert "Tent pegs (11)" in printed[-2].splitlines()[1]
    statement = shlex.split(last_line)[-1]
    assert project.sql(statement)[0][0] == 11
