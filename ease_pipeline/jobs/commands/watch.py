"""Between nights, `ease serve` applies the stock and the bans every schedule.rules_every.

These readings are no runs, in Prefect or in the run history. Only new trouble is recorded and sent to the webhook.
"""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.errors import EaseError, describe_failure
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.core.settings import Settings
from ease_pipeline.gate.check import failures
from ease_pipeline.jobs.daytime.rules import NEEDS_CORRECTING, Mode, apply_rules
from ease_pipeline.jobs.session.alerts import send_alert
from ease_pipeline.jobs.session.followed_settings import LOOK_SECONDS, FollowedSettings
from ease_pipeline.jobs.session.job import job_beside_runs
from ease_pipeline.jobs.session.our_schema import erased_users
from ease_pipeline.jobs.session.outcomes import RulesOutcome
from ease_pipeline.jobs.session.run_history import RunLine
from ease_pipeline.publishing.rule_records import SETTINGS

log = logging.getLogger(__name__)


class RuleWatcher:
    """The watcher applies the rules again and again, and follows edits of the settings file meanwhile."""

    def __init__(self, config: Path, settings: Settings) -> None:
        self._file = FollowedSettings(config, settings)
        self._recorded: set[str] = set()  # the troubles of the last reading
        self._sent: set[str] = set()  # those of them that the webhook has taken

    def _tell(self, troubles: set[str], status: str, detail: str) -> None:
        """Tell of each trouble once, and again only if it has gone away in between."""
        if troubles - self._recorded or troubles - self._sent:
            detail = redacted_message(detail, erased_users(self._file.settings))
        if troubles - self._recorded:
            log.warning("%s", detail)
            with suppress(EaseError):  # Postgres may be the trouble.
                job = job_beside_runs("rules", self._file.settings)
                with job.lock.transaction() as transaction:
                    RunLine(job.command).record(transaction, status=status, detail=detail)
        if troubles - self._sent and send_alert("rules", status, None, detail):
            self._sent = troubles
        else:
            self._sent = troubles & self._sent
        self._recorded = troubles

    def _tell_outcome(self, outcome: RulesOutcome) -> None:
        if outcome.summary:
            log.info("%s", outcome.summary)
        refusals = {check.name for check in failures(outcome.checks)}
        troubles = {*refusals, *outcome.placements.troubles, *outcome.placements.blank}
        if outcome.fault:  # Its message may quote a value, so that is neither recorded nor sent.
            troubles.add(SETTINGS)
            outcome = replace(outcome, fault=f"{SETTINGS} {NEEDS_CORRECTING}")
        self._tell(troubles, "rejected" if refusals else "failed", outcome.detail)

    def read(self) -> None:
        """Apply the rules once."""
        try:
            job = job_beside_runs("rules", self._file.settings)
            if job.registry.is_installed:
                self._tell_outcome(apply_rules(job.as_written, Mode()))
        except Exception as error:  # Nothing may end the watch, since no stock would reach readers until the night.
            self._tell({type(error).__name__}, "failed", describe_failure(error))

    def _follow_file(self) -> None:
        """Read the settings if they were edited. If they no longer name the schema, those that last did apply."""
        self._file.follow()

    def watch(self) -> NoReturn:
        last = -float("inf")
        while True:
            self._follow_file()
            every = self._file.settings.schedule.rules_every
            if every != "off" and time.monotonic() >= last + parse_duration(every):
                last = time.monotonic()
                self.read()
            time.sleep(LOOK_SECONDS)
