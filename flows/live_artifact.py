"""One Prefect artifact always shows the live version."""

import logging
import re

import httpx
from prefect import get_client
from prefect.client.schemas.actions import ArtifactCreate
from prefect.context import FlowRunContext

from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.settings import Settings
from ease_pipeline.jobs.session.job import inspecting
from ease_pipeline.report.page import live_markdown
from ease_pipeline.report.readers import Readers

log = logging.getLogger(__name__)

KEY = "ease-live"


def show_live(settings: Settings) -> None:
    """Update that artifact.

    Nothing depends on it, so a failure only warns. A schema with another name than the default gets a key of its own.
    """
    schema = settings.publish.schema_name
    context = FlowRunContext.get()
    key = KEY if schema == "ease" else f"{KEY}-{re.sub('[^a-z0-9]+', '-', schema.lower())}"
    try:
        with inspecting(settings) as (transaction, registry):
            readers = Readers.read(transaction, registry)
        run = context.flow_run.id if context and context.flow_run else None
        artifact = ArtifactCreate(
            key=key, type="markdown", description=readers.title, data=live_markdown(readers), flow_run_id=run
        )
        if context:
            context.client.create_artifact(artifact)
        else:
            with get_client(sync_client=True) as client:
                client.create_artifact(artifact)
    except (EaseError, httpx.HTTPError) as error:
        log.warning("The artifact %s was not updated (%s).", key, type(error).__name__)
