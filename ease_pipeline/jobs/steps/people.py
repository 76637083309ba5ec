"""This part of the step `build` finds out whose tonight's rows are, and words for the report who was left out."""

import logging

import numpy as np

from ease_pipeline.data.events import Events
from ease_pipeline.data.people.finding import Known, LeftOut, People, find_people
from ease_pipeline.data.people.links import MICROSECONDS, StoredLinks
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.gate.check import Check
from ease_pipeline.jobs.steps.logins import further_links
from ease_pipeline.jobs.steps.strays import notice
from ease_pipeline.publishing.visitor_rows import read_links
from ease_pipeline.registry.installation import Installation

log = logging.getLogger(__name__)

SAMPLED_TIMES = 1000


def links_needed_since(installation: Installation) -> float:
    """Give the time from which the log of showings may rest on a link, in microseconds since 1970."""
    with installation.database.transaction() as transaction:
        if not transaction.rows("has_shown_visitors"):
            return np.inf
        [state] = transaction.rows("log_state")
    oldest: float = (state["oldest"] or state["now"]).timestamp()
    return (oldest - installation.settings.longest_keep) * MICROSECONDS


def _vagueness(extraction: Extraction, events: Events) -> float:
    """Say how many seconds after its time a row of the source may have happened."""
    if extraction.time is None or events.seconds is None:
        return np.inf
    return extraction.time.vagueness(events.seconds[:: 1 + len(events) // SAMPLED_TIMES])


def people_in(installation: Installation, extraction: Extraction, events: Events) -> People | None:
    """Work out whose the rows are. A shop with neither visitors nor further kinds of event gets None, at no cost.

    The `cleaning` of `events` must name the crowd and the items that are no products.
    """
    if events.visitor is None and not extraction.kinds:
        return None
    settings = installation.settings
    user_type = events.users.type_name
    is_installed = installation.registry.is_installed
    vagueness = _vagueness(extraction, events)
    known = Known(
        links=read_links(installation.database, user_type) if is_installed else StoredLinks.none(user_type),
        needed_since=links_needed_since(installation) if is_installed else np.inf,
        spared_users=frozenset(map(str, settings.model.keep_users)),
        guest_seconds=settings.longest_keep,
        logins=further_links(installation, extraction, vagueness),
        vagueness=vagueness,
    )
    people = find_people(events, extraction.kinds, extraction.comparisons, known, extraction.now)
    for user in people.left_out.crowds:  # The id stays out of the record, since it could be a person's after all.
        log.info("The user %s is taken for many people.", user)
    return people


def notices_of(left_out: LeftOut) -> list[Check]:
    """Give a notice of the crawlers, and one of the ids that stand for many people."""
    of_crawlers = []
    if left_out.crawlers:
        of_crawlers.append(
            f"Left out {left_out.crawlers:,} crawler(s), which had far more events in a day than people do."
        )
    if left_out.swarm:
        of_crawlers.append(
            f"Left out {left_out.swarm:,} visitors with one event each, who together walked the catalogue "
            "as a crawler without a cookie does."
        )
    of_shared = []
    if left_out.placeholders:
        of_shared.append(
            f"{left_out.placeholders:,} visitor id(s) seem to stand for many people, as 'undefined' or a till does. "
            "They join nothing, and their events without a user were left out."
        )
    if left_out.crowds:
        of_shared.append(
            f"{len(left_out.crowds):,} user id(s) were seen with very many visitors, and seem to stand for many "
            "people. Their events count as the visitors' own. If one is a person, list it in model.keep_users. "
            "The log names them."
        )
    details = {"crawlers": of_crawlers, "shared_visitors": of_shared}
    return [notice(name, " ".join(sentences)) for name, sentences in details.items() if sentences]
