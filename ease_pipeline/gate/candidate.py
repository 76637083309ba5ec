"""These classes hold what a night puts before the gate."""

from dataclasses import dataclass

from ease_pipeline.compute.matrices import Matrix
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.store.sync import Extraction
from ease_pipeline.models.kinds import Fit
from ease_pipeline.publishing.rules import Rules
from ease_pipeline.registry.versions import Training
from ease_pipeline.scoring.choices import Choices


@dataclass(frozen=True)
class Candidate:
    """A candidate is tonight's data and rules."""

    extraction: Extraction
    data: Dataset
    rules: Rules


@dataclass(frozen=True)
class Trained:
    """This is tonight's model, with the rows that it was fitted to."""

    fit: Fit
    choices: Choices
    how: Training
    rows: Matrix
