"""The wheel, a git URL, and what the Docker files run."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
import yaml

from tests.support.project import wait_for
from tests.support.servers import PrefectApi, free_port, is_listening, program, stopping

ROOT = Path(__file__).parents[1]
TOOLS = Path(sys.executable).parent
DOCKERFILE = ROOT / "docker" / "Dockerfile"
COMPOSE = ROOT / "docker" / "compose.yaml"
SERVICES = yaml.safe_load(COMPOSE.read_text())["services"]


def call(*command, **options):
    subprocess.run(command, check=True, **options)


@pytest.fixture
def source(tmp_path):
    """A folder with only those of the project's files that the Dockerfile copies."""
    folder = tmp_path / "source"
    folder.mkdir()
    for line in re.findall(r"^COPY (?!--from)(.*) \S+$", DOCKERFILE.read_text(), re.MULTILINE):
        for name in line.split():
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(ROOT / name, folder)
    return folder


def install(requirement, folder):
    """Installs into a new environment, and returns the package's folder there.

    The environment borrows this one's dependencies, but not its editable install.
    """
    call(TOOLS / "uv", "venv", "--quiet", "--python", sys.executable, folder)
    call(TOOLS / "uv", "pip", "install", "--quiet", "--no-deps", "--python", folder / "bin" / "python", requirement)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return packages / "ease_pipeline"


def files_in(package):
    return {path.relative_to(package) for path in package.rglob("*") if path.is_file()}


def test_a_wheel_and_a_git_url_give_the_whole_product(shop, source, tmp_path):
    call(TOOLS / "uv", "build", "--quiet", source, "--out-dir", tmp_path / "dist")
    [wheel] = (tmp_path / "dist").glob("*.whl")
    assert {re.split("[/-]", name)[0] for name in zipfile.ZipFile(wheel).namelist()} == {"ease_pipeline"}
    for arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Test"],
    ):
        call(program("git"), *arguments, cwd=source, capture_output=True)
    from_wheel = install(wheel, tmp_path / "wheel")
    from_git = install(f"git+{source.as_uri()}", tmp_path / "git")
    assert files_in(from_wheel) == files_in(from_git)
    assert files_in(from_git) >= {"sql" / path for path in files_in(source / "sql")}
    shutil.rmtree(source)
    assert not list(from_wheel.rglob("*.nbi"))
    assert shop.json("run", command=[tmp_path / "wheel" / "bin" / "ease"])["status"] == "published"
    assert shop.json("status", command=[tmp_path / "git" / "bin" / "ease"])["version"] == 1


def test_the_workflow_is_valid_and_calls_the_ci_script():
    workflow = ROOT / ".github" / "workflows" / "ci.yml"
    call(TOOLS / "check-jsonschema", "--builtin-schema", "vendor.github-workflows", workflow)
    assert yaml.safe_load(workflow.read_text())["jobs"]["test"]["steps"][-1] == {"run": "bash .ci/run"}


def test_the_docker_files_pass_their_linters_and_are_closed_by_default():
    call(TOOLS / "hadolint", DOCKERFILE)
    call(TOOLS / "check-jsonschema", "--builtin-schema", "vendor.compose-spec", COMPOSE)
    assert re.search(r"^USER [1-9]", DOCKERFILE.read_text(), re.MULTILINE)
    for service in SERVICES.values():
        assert {"healthcheck", "volumes"} <= service.keys()
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        assert all(":?" in value for name, value in service["environment"].items() if "PASSWORD" in name)


def test_the_compose_commands_work_as_plain_processes(database, orders):
    database.open_shop(orders)
    port = free_port()
    api_port = free_port()

    def local(text):
        """A value of the Compose file, with this test's password, folder and address in place of the containers'."""
        text = text.replace("${POSTGRES_PASSWORD}", "hunter2")
        text = re.sub(r"\$\{\w+:(?:-(.*)|\?.*)\}", r"\1", text)  # Any other variable becomes its default, or nothing.
        text = re.sub(r"0\.0\.0\.0|prefect(?=:)", "127.0.0.1", text)
        ports = {"4200": str(port), "4400": str(api_port)}
        text = re.sub("|".join(ports), lambda found: ports[found[0]], text)
        return text.replace("/data", str(database.folder))

    def start(name, command):
        variables = {key: value for key, value in os.environ.items() if not key.startswith("PREFECT_")}
        variables |= {key: local(value) for key, value in SERVICES[name]["environment"].items()}
        variables |= {"EASE_DATABASE_URL": database.url, "PREFECT_HOME": str(database.folder / name)}
        return subprocess.Popen([TOOLS / command[0], *map(local, command[1:])], cwd=database.folder, env=variables)

    with stopping(start("prefect", SERVICES["prefect"]["command"])):
        api = PrefectApi(port, "ease:hunter2")
        with stopping(start("pipeline", SERVICES["pipeline"]["command"])):
            assert api.ending(api.submit("retrain"))["type"] == "COMPLETED"
            assert database.live == 1
            with stopping(start("api", SERVICES["api"]["command"])):
                wait_for(lambda: is_listening(api_port))
                for name in ("prefect", "pipeline", "api"):
                    assert start(name, SERVICES[name]["healthcheck"]["test"][1:]).wait(60) == 0
