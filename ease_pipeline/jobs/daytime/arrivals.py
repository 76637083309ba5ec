"""This module gives the items that have arrived since the night their dates, boosts and caps, in the step `rules`."""

import logging

from ease_pipeline.core.checksums import digest
from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.redaction import redacted_message
from ease_pipeline.data.source.catalog import column_lookup
from ease_pipeline.data.source.lookups import Lookup
from ease_pipeline.postgres.lock import RULING, take_turn
from ease_pipeline.publishing.arrival_dates import note_offered
from ease_pipeline.publishing.arrivals import CatalogNow, catalog_keys
from ease_pipeline.publishing.numbering import Numbering
from ease_pipeline.publishing.rules import categories_lookup
from ease_pipeline.registry.installation import Installation

log = logging.getLogger(__name__)


def _lookups(installation: Installation) -> dict[str, Lookup]:
    """Give the queries that are set, by the names that `CatalogNow` has for their answers."""
    source = installation.addresses.source
    settings = installation.settings
    item_type = installation.registry.item_type
    lookups = {key: column_lookup(source, settings, key, item_type) for key in ("family", "boost")}
    if settings.publish.category_cap:
        lookups["category"] = categories_lookup(source, settings.publish, item_type)
    return {name: lookup for name, lookup in lookups.items() if lookup}


def _apply(installation: Installation) -> None:
    settings = installation.settings
    with installation.database.transaction() as transaction:
        versions = transaction.rows("versions_for_arrivals", catalog_keys=catalog_keys(settings))
    lookups = _lookups(installation) if versions else {}
    if not lookups:
        return
    # This is taken before the answers, so whatever changes in between is written again next time.
    mark = digest([lookup.fingerprint() for lookup in lookups.values()], versions[0]["numbered"])
    stale = [row["version"] for row in versions if row["arrivals_digest"] != mark]
    if not stale:
        return
    answers = {name: lookup.read() for name, lookup in lookups.items()}
    with installation.lock.transaction() as transaction:
        take_turn(transaction, installation.database.schema, RULING)
        numbering = Numbering.read(transaction, installation.registry.item_type, installation.comparisons.item)
        catalog = CatalogNow.of(settings.publish, numbering, answers)
        for version in stale:
            if transaction.rows("record_arrivals", version=version, digest=mark):
                catalog.write_arrivals(transaction, version)


def apply_arrivals(installation: Installation) -> None:
    """Bring the arrivals up to date in every kept version.

    A query that fails holds up no other rule. The next night runs it too, and then fails with its message.
    """
    with installation.lock.transaction() as transaction:
        take_turn(transaction, installation.database.schema, RULING)
        note_offered(transaction)
    try:
        _apply(installation)
    except EaseError as error:
        cause = redacted_message(str(error), installation.registry.erased)
        log.warning("The boosts and caps of new items could not be brought up to date. %s", cause)
