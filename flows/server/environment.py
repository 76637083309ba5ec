"""This module chooses the settings and the login of the Prefect server that we start.

That server deletes old runs, so it must never be led to somebody else's database. It runs in its own folder, where
there is no prefect.toml or .env, and it inherits only those of Prefect's variables that are listed here.
"""

import os
import secrets
from pathlib import Path

from ease_pipeline.core.durations import DAY
from ease_pipeline.core.private import OWNER_ONLY, make_private

DATABASE_FILE = "prefect.db"
LOGIN_FILE = "login"
LOG_FILE = "server.log"
CLIENT_LOGIN = "PREFECT_API_AUTH_STRING"
SERVER_LOGIN = "PREFECT_SERVER_API_AUTH_STRING"
HISTORY_DAYS = 90
INHERITED = ("PREFECT_SERVER_SERVICES_", "PREFECT_SERVER_CORS_", "PREFECT_SERVER_LOGGING_LEVEL")
DEFAULTS = {
    # By itself the server writes each task state in a transaction of its own, on the cores that training needs.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
    "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": str(int(HISTORY_DAYS * DAY)),
}


def prefect_folder(home: Path) -> Path:
    """Create the folder for Prefect's files. It holds the login, so it is closed to other accounts."""
    folder = home / "prefect"
    make_private(folder)
    if folder.stat().st_mode & 0o777 != OWNER_ONLY:
        folder.chmod(OWNER_ONLY)
    return folder


def choose_login(folder: Path) -> str:
    """Take the operator's login if there is one, else the last one, else a new one. It is saved for other commands."""
    file = folder / LOGIN_FILE
    file.touch(0o600)
    saved = file.read_text().strip()
    login = os.environ.get(SERVER_LOGIN) or saved or f"ease:{secrets.token_urlsafe(18)}"
    if login != saved:
        file.write_text(f"{login}\n")
    return login


def server_environment(folder: Path, login: str) -> dict[str, str]:
    # Prefect reads its variables in any case of letters.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(INHERITED) or not name.upper().startswith(("EASE_", "PREFECT_"))
    }
    fixed = {
        "PREFECT_HOME": str(folder),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{folder / DATABASE_FILE}",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",  # It would import every Prefect plug-in.
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui"),
        SERVER_LOGIN: login,
    }
    return DEFAULTS | inherited | fixed
