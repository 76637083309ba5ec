"""Between nights, `ease serve` applies the stock and the bans every schedule.rules_every.

These readings are no runs, in Prefect or in the run history. Only new trouble is recorded and sent to the webhook.
"""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from ease_pipeline.core.broken_settings import load_needed_settings
from ease_pipeline.core.durations import parse_duration
from ease_pipeline.core.errors import EaseError, describe_failure
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.core.settings import Settings
from ease_pipeline.core.settings_file import read_text
from ease_pipeline.gate.check import failures
from ease_pipeline.jobs.daytime.rules import NEEDS_CORRECTING, Mode, apply_rules
from ease_pipeline.jobs.session.alerts import send_alert
from ease_pipeline.jobs.session.job import job_beside_runs
from ease_pipeline.jobs.session.runner import Cost
from ease_pipeline.publishing.rule_records import SETTINGS

log = logging.getLogger(__name__)

LOOK_SECONDS = 1  # An edit of the interval takes effect after this long.


class RuleWatcher:
    def __init__(self, config: Path, settings: Settings) -> None:
        self._config, self._settings = config, settings
        self._text: str | None = None
        self._recorded: set[str] = set()  # the troubles of the last reading
        self._sent: set[str] = set()  # those of them that the webhook has taken

    def _tell(self, troubles: set[str], status: str, detail: str) -> None:
        """Tell of each trouble once, and again only if it has gone away in between."""
        if troubles - self._recorded:
            log.warning("%s", detail)
            with suppress(EaseError):  # Postgres may be the trouble.
                job = job_beside_runs("rules", self._settings)
                with job.lock.transaction() as transaction:
                    job.record(transaction, status, None, redacted_message(detail, job.registry.erased), Cost({}, None))
        is_sent = bool(troubles - self._sent) and send_alert("rules", status, None, detail)
        self._recorded, self._sent = troubles, troubles if is_sent else troubles & self._sent

    def read(self) -> None:
        try:
            if (job := job_beside_runs("rules", self._settings)).registry.is_installed:
                outcome = apply_rules(job, Mode())
                if outcome.summary:
                    log.info("%s", outcome.summary)
                refusals = {check.name for check in failures(outcome.checks)}
                troubles = {*refusals, *outcome.placements.troubles, *outcome.placements.blank}
                if outcome.fault:
                    troubles.add(SETTINGS)
                    outcome = replace(outcome, fault=f"{SETTINGS} {NEEDS_CORRECTING}")
                self._tell(troubles, "rejected" if refusals else "failed", outcome.detail)
        except Exception as error:  # Nothing may end the watch, since no stock would reach readers until the night.
            self._tell({type(error).__name__}, "failed", describe_failure(error))

    def _follow_file(self) -> None:
        """Read the settings if they were edited. If they no longer name the schema, those that last did apply."""
        try:
            if (text := read_text(self._config)) != self._text:
                self._text = text
                self._settings = load_needed_settings(self._config)
        except EaseError as error:
            self._text = None
            self._settings = self._settings.model_copy().with_fault(str(error))

    def watch(self) -> NoReturn:
        last = -float("inf")
        while True:
            self._follow_file()
            every = self._settings.schedule.rules_every
            if every != "off" and time.monotonic() >= last + parse_duration(every):
                last = time.monotonic()
                self.read()
            time.sleep(LOOK_SECONDS)
