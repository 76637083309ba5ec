"""Earlier releases, installed from the project's own git history, each in an environment of its own."""

import io
import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from filelock import FileLock

ROOT = Path(__file__).parents[2]
RELEASES = ["44fd56c", "f3c18d1", "47730ac"]  # oldest first


class NoHistoryError(Exception):
    pass


def install_release(commit):
    """Installs that commit, and returns the path of its Python. The work is done once, and kept under .releases."""
    folder = ROOT / ".releases" / commit
    uv = Path(sys.executable).with_name("uv")
    source = folder / "source"
    python = folder / "env" / "bin" / "python"
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "complete").exists():
            try:
                archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True).stdout
            except (OSError, subprocess.CalledProcessError):
                raise NoHistoryError(f"this copy has no git history that holds the release {commit}") from None
            shutil.rmtree(folder, ignore_errors=True)
            with tarfile.open(fileobj=io.BytesIO(archive)) as files:
                files.extractall(source, filter="data")
            subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder / "env"], check=True)
            install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", python]
            subprocess.run([*install, "--constraint", source / "requirements.lock", source], check=True)
            (folder / "complete").touch()
    return python


class Release:
    """One process of that release, which runs its commands one after another, so that it starts only once."""

    def __init__(self, commit):
        # These keys of [publish] make the release show every pair of items. The first release always did.
        self.all_pairs = {} if commit == RELEASES[0] else {"min_shared_users": 1}
        # The first release kept no sample of the rows, so the night after it has none to compare.
        self.skipped_checks = {"past_rows"} if commit == RELEASES[0] else set()
        command = [install_release(commit), "-I", Path(__file__).with_name("command_loop.py")]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def json(self, project, *arguments, status=0):
        """Runs a command on the project, checks its exit status, and returns its answer."""
        request = {"url": project.url, "arguments": [*map(str, arguments), "--json", "--config", str(project.config)]}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        ended = int(self.process.stdout.readline())
        assert ended == status, answer
        return answer


def with_todays_reasons(released, today):
    """A release's lists, without the reasons that today's leave out because they hardly raised the score."""
    return released.assign(because_item_id=released.because_item_id.where(today.because_item_id.notna()))


def assert_same_similar_items(today, released):
    """The releases rounded the weights to float32 in another order, so two that all but tie may change places."""
    assert (today.score / released.score).between(1 - 1e-6, 1 + 1e-6).all()
    assert (today.similar_item_id == released.similar_item_id).mean() > 0.999
