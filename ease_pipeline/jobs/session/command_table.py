"""Each command declares here what it needs. Other code asks its record, and never looks at its name."""

from dataclasses import dataclass
from pathlib import Path

from ease_pipeline.core.broken_settings import load_needed_settings
from ease_pipeline.core.settings import Settings
from ease_pipeline.core.settings_file import load_settings


@dataclass(frozen=True)
class Command:
    """This says what a command needs, and how its work is to be treated.

    Attributes:
        name: What the run history and the webhook call it.
        needs_run_lock: It waits for a run, and may use the store's files, which only the lock's holder may touch.
            A command without the lock needs only Postgres, so it works during a run and without the store.
        needs_sound_settings: It refuses to start if the settings have any fault. Otherwise it does without that part.
        reports_faulty_settings: Its outcome tells of a fault in the settings, so opening its job does not warn of it.
        finishes_erasures: It takes erased users out of the store and says what is left, so opening its job does not.
        obeys_hold: Under a hold, it goes by the held version's settings.
        is_dry_run: Its settings are on trial. It changes nothing that readers get, and sends no alert.
        records_freshness: It notes the age of the source's newest row, which `ease status` goes by.
        only_reranks: It makes its version from the live model, without reading the source's rows.
        title: What stands before the name of its run in the Prefect UI, to tell it from a night.
    """

    name: str
    needs_run_lock: bool = True
    needs_sound_settings: bool = True
    reports_faulty_settings: bool = False
    finishes_erasures: bool = False
    obeys_hold: bool = False
    is_dry_run: bool = False
    records_freshness: bool = False
    only_reranks: bool = False
    title: str = ""

    def read_settings(self, config: Path, regularization: float | None = None) -> Settings:
        """Read the settings file as strictly as this command needs. `regularization` overrides the file's λ."""
        if self.needs_sound_settings:
            return load_settings(config, regularization)
        return load_needed_settings(config)


COMMANDS = {
    command.name: command
    for command in (
        Command("run", obeys_hold=True, records_freshness=True),
        Command("dry-run", is_dry_run=True, title="Dry run"),
        Command("refresh", only_reranks=True, title="Refresh"),
        Command("tune"),
        Command("evaluate"),
        Command("impact"),
        Command("adopt"),
        Command("upgrade"),
        Command("forget", needs_sound_settings=False, finishes_erasures=True),
        Command("compare", needs_run_lock=False),
        # These must work in an emergency.
        Command("rollback", needs_run_lock=False, needs_sound_settings=False),
        Command("promote", needs_run_lock=False, needs_sound_settings=False),
        Command("events", needs_run_lock=False, needs_sound_settings=False),
        Command("pin", needs_run_lock=False, needs_sound_settings=False),
        Command("unpin", needs_run_lock=False, needs_sound_settings=False),
        Command("rules", needs_run_lock=False, needs_sound_settings=False, reports_faulty_settings=True),
    )
}
