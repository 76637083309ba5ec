"""This part of the step `build` finds the links that no stored row has: the log's, and those of the source's logins."""

import pyarrow as pa

from ease_pipeline.core.durations import parse_duration
from ease_pipeline.data.people.links import StoredLinks
from ease_pipeline.data.source.logins import read_logins
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.data.visitor_keys import is_among
from ease_pipeline.registry.installation import Installation

SHOWN_COLUMNS = pa.schema(
    {"visitor": pa.int64(), "user_id": pa.string(), "first_at": pa.float64(), "last_at": pa.float64()}
)


def _of_showings(installation: Installation) -> pa.Table | None:
    if not installation.registry.is_installed:
        return None
    with installation.database.transaction() as transaction:
        [arrays] = transaction.rows("shown_links")
    return pa.table({name: arrays[name] or [] for name in SHOWN_COLUMNS.names}, SHOWN_COLUMNS)


def _of_source(installation: Installation, extraction: Extraction) -> pa.Table | None:
    source = installation.settings.source
    manifest = extraction.manifest
    if not source.visitor or not extraction.rows_skipped or not manifest.fingerprints:
        return None
    starts = [extraction.now - parse_duration(source.window)] if source.window else []
    if extraction.method == "append" and manifest.watermark is not None:
        starts.append(manifest.watermark - parse_duration(source.lookback))
    fingerprints = installation.store.folder.read_table(manifest.fingerprints)
    since = max(starts, default=None)
    return read_logins(installation.addresses.source, source, extraction.relation, fingerprints, since)


def further_links(installation: Installation, extraction: Extraction, vagueness: float) -> list[StoredLinks]:
    """Give those links, less the ones of erased people.

    `vagueness` says how many seconds after its time a row of the source may have happened.
    """
    registry = installation.registry
    user_type = extraction.manifest.id_types["user_id"]
    found = []
    for pairs, seconds in ((_of_showings(installation), 0), (_of_source(installation, extraction), vagueness)):
        if pairs:
            links = StoredLinks.of_pairs(pairs, user_type, vagueness=seconds, now=extraction.now)
            of_erased_user = extraction.comparisons.user.erased(links.users, registry.erased)
            found.append(links.subset(~of_erased_user & ~is_among(links.visitor, registry.erased_visitors)))
    return found
