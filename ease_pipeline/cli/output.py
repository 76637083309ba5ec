"""Answers go to stdout, as text or as one JSON value. Progress and errors go to stderr."""

import json
import logging
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

DEFAULT_CONFIG = Path("ease.toml")
Config = Annotated[Path, typer.Option(metavar="FILE", help="The settings file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]

ALMOST_DONE = 0.99  # At 100% the spinner's clock would stop, while the step goes on.


class Interrupted(BaseException):
    """The signal of that number has asked the command to stop."""

    def __init__(self, number: int) -> None:
        self.number = number


def printable(value: object) -> str:
    """Spell out control characters, so that users' text cannot drive the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", str(value))


def say(*lines: str) -> None:
    _Progress.stop_spinner()
    print(printable("\n".join(lines)), flush=True)


def show(as_json: bool, answer: Any, as_text: Callable[[], None] | None = None) -> None:
    """Print a command's answer as JSON, or else through `as_text`. Without that, the text is the answer's "detail"."""
    if as_json:
        say(json.dumps(answer, allow_nan=False))
    elif as_text:
        as_text()
    else:
        say(answer["detail"])


def _on_one_line(cell: object) -> str:
    return "" if cell is None else printable(cell).replace("\n", "\\n")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table whose cells are text and never markup.

    A row stays on one line, so that other programs can search it.
    """
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    grid = Table(*(Column(Text(title)) for title in header), box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text(_on_one_line(cell)) for cell in row))
    _Progress.stop_spinner()
    Console(width=sys.maxsize).print(grid)


def fail(message: str, outcome: dict[str, object] | None = None) -> None:
    """Print why the command failed. A rejection has an `outcome`, which is its answer under --json."""
    if "--json" in sys.argv:
        show(as_json=True, answer=outcome or {"status": "failed", "detail": message})
    if outcome and outcome.get("report"):
        message += f"\nReport: {outcome['report']}"
    print(printable(message), file=sys.stderr)


class _Progress(logging.Handler):
    """This prints plain lines, and on a terminal a spinner beneath them with the stage, its progress and its time."""

    spinner: Any = None

    @classmethod
    def stop_spinner(cls) -> None:
        if cls.spinner:
            cls.spinner.stop()
        cls.spinner = None

    @classmethod
    def _spin(cls, stage: str) -> None:
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn

        cls.stop_spinner()
        words = TextColumn("{task.description}{task.fields[doing]}", markup=False)
        columns = [SpinnerColumn(), words, TaskProgressColumn(), TimeElapsedColumn()]
        cls.spinner = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        cls.spinner.add_task(stage, total=None, doing="")
        cls.spinner.start()

    def emit(self, record: logging.LogRecord) -> None:
        stage = getattr(record, "stage", None)
        counts = getattr(record, "progress", None)
        on_terminal = sys.__stderr__ is not None and sys.__stderr__.isatty()
        if stage and on_terminal:
            self._spin(stage)
        elif counts and self.spinner:
            done, total = counts
            share = min(done / max(total, 1), ALMOST_DONE)
            self.spinner.update(0, total=1, completed=share, doing=f": {record.getMessage()}", refresh=True)
        elif stage or record.levelno >= logging.INFO:
            prefix = "" if on_terminal else time.strftime("%H:%M:%S ")
            if record.levelno > logging.INFO:
                prefix += "Warning: "
            text = f"Stage: {stage}" if stage else record.getMessage()
            print(prefix + printable(text), file=sys.stderr)


@contextmanager
def progress() -> Iterator[None]:
    """Show our log and each stage on stderr, for as long as a command runs."""
    logger = logging.getLogger("ease_pipeline")
    level = logger.level
    propagate = logger.propagate
    handler = _Progress()
    logger.setLevel(logging.DEBUG)
    logger.propagate = False
    logger.addHandler(handler)
    try:
        yield
    finally:
        _Progress.stop_spinner()
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


def announce(stage: str) -> None:
    """Show that a stage begins, in a command that has no runner to do so."""
    logging.getLogger(__name__).debug("%s", stage, extra={"stage": stage})
