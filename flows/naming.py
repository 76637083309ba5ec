"""This module names a project's deployments, on a Prefect server that other projects may use too."""

import re
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from prefect import get_client
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter
from prefect.client.schemas.responses import DeploymentResponse

from ease_pipeline.core.checksums import digest
from ease_pipeline.core.settings import Settings
from ease_pipeline.jobs.session.job import inspecting
from ease_pipeline.postgres.address import Addresses
from ease_pipeline.postgres.database import Database
from ease_pipeline.registry import home

PREFIX = "project-"


@dataclass(frozen=True)
class Marks:
    """A project knows its deployments by these marks.

    Any one is enough, so a moved folder or database keeps its name.
    """

    values: list[str]

    @classmethod
    def of(cls, config: Path, settings: Settings) -> Self:
        address = Addresses.from_environment(settings.home).ours
        schema = settings.publish.schema_name
        with inspecting(settings) as (transaction, registry):
            here = home.Home.here(transaction, Database(address, schema))
            is_at_home = not registry.is_installed or home.is_at_home(transaction, here)
        installations = [registry.identity, *registry.adopted] if is_at_home else []
        marks = [
            here.database + here.addresses[0],
            [socket.gethostname(), str(config), here.addresses[0]],
            *installations,
        ]
        return cls([digest(mark, schema)[:8] for mark in marks])

    @property
    def version(self) -> str:
        """Spell the marks as a deployment's version, which its runs do not inherit as they would tags."""
        return PREFIX + "-".join(self.values)

    def are_on(self, deployment: DeploymentResponse) -> bool:
        return any(value in (deployment.version or "") for value in self.values)


def deployment_name(plain: str, marks: Marks) -> str:
    """Give the name that the project has already, or else the plain one, with a mark added if that is taken."""
    with get_client(sync_client=True) as client:
        found = client.read_deployments(
            flow_filter=FlowFilter.model_validate({"name": {"any_": ["retrain"]}}),
            deployment_filter=DeploymentFilter.model_validate({"name": {"like_": plain}}),
        )
    ours = [
        deployment.name
        for deployment in found
        if re.fullmatch(rf"{re.escape(plain)}(-\w{{8}})?", deployment.name) and marks.are_on(deployment)
    ]
    if ours:
        return min(ours)
    is_taken = any(deployment.name == plain for deployment in found)
    return f"{plain}-{marks.values[0]}" if is_taken else plain
