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


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


def printable(value: object) -> str:
    """Spell out control characters, so that users' text cannot drive the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", str(value))


def say(*lines: str) -> None:
    _Progress.stop_spinner()
    print(printable("\n".join(lines)), flush=True)


def show(as_json: bool, answer: Any, as_text: Callable[[], None] | None = None) -> None:
    if as_json:
        say(json.dumps(answer, allow_nan=False))
    elif as_text:
        as_text()
    else:
        say(answer["detail"])


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table whose cells are text and never markup.

    A row stays on one line, so that other programs can search it.
    """
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    grid = Table(*(Column(Text(title)) for title in header), box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text("" if cell is None else printable(cell).replace("\n", "\\n")) for cell in row))
    _Progress.stop_spinner()
    Console(width=sys.maxsize).print(grid)


def fail(message: str, outcome: dict[str, object] | None = None) -> None:
    if "--json" in sys.argv:
        show(True, outcome or {"status": "failed", "detail": message})
    report = [f"Report: {outcome['report']}"] if outcome and outcome.get("report") else []
    print(printable("\n".join([message, *report])), file=sys.stderr)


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
        columns = SpinnerColumn(), words, TaskProgressColumn(), TimeElapsedColumn()
        cls.spinner = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        cls.spinner.add_task(stage, total=None, doing="")
        cls.spinner.start()

    def emit(self, record: logging.LogRecord) -> None:
        stage, on_terminal = getattr(record, "stage", None), sys.__stderr__ is not None and sys.__stderr__.isatty()
        if stage and on_terminal:
            self._spin(stage)
        elif (counts := getattr(record, "progress", None)) and self.spinner:
            # At 100% the clock would stop, while the step goes on.
            share = min(counts[0] / max(counts[1], 1), 0.99)
            self.spinner.update(0, total=1, completed=share, doing=f": {record.getMessage()}", refresh=True)
        elif stage or record.levelno >= logging.INFO:
            prefix = "" if on_terminal else time.strftime("%H:%M:%S ")
            if record.levelno > logging.INFO:
                prefix += "Warning: "
            print(prefix + printable(f"Stage: {stage}" if stage else record.getMessage()), file=sys.stderr)


@contextmanager
def progress() -> Iterator[None]:
    logger, handler = logging.getLogger("ease_pipeline"), _Progress()
    level, propagate = logger.level, logger.propagate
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
    logging.getLogger(__name__).debug("%s", stage, extra={"stage": stage})
