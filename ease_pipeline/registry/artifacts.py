"""An artifact stores a version's scorer as components: its data, its model, its choices, and one for each signal."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from ease_pipeline.compute.matrices import from_named_parts, named_parts
from ease_pipeline.core.arrays import Array, ItemTotals, NamedArrays
from ease_pipeline.core.errors import DamagedFileError
from ease_pipeline.data.dataset import Dataset
from ease_pipeline.data.interests import Interests, KindInterests
from ease_pipeline.data.sequences import Baskets
from ease_pipeline.data.timeline import Timeline
from ease_pipeline.models.kinds import LAYOUTS, open_model
from ease_pipeline.models.model import Model
from ease_pipeline.registry.arrays import read_array, stream_rows
from ease_pipeline.registry.components import SIGNAL_PREFIX, Component, ComponentFolder
from ease_pipeline.scoring.choices import Choices
from ease_pipeline.scoring.scorer import Scorer
from ease_pipeline.scoring.signal import Signal
from ease_pipeline.scoring.signals import SIGNALS
from ease_pipeline.scoring.weighting import fitted_rows

OPTIONAL_MATRICES = ("declined", "words")


def data_component(data: Dataset) -> Component:
    """Describe a dataset for storing. A matrix that is R itself is not stored again."""
    arrays = named_parts("matrix", data.matrix) | {"row_keys": data.row_keys}
    for name in ("seen", "training", *OPTIONAL_MATRICES):
        other = getattr(data, name)
        if other is not None and other is not data.matrix:
            arrays |= named_parts(name, other)
    if data.ages is not None:
        arrays["ages"] = data.ages
    values: dict[str, Any] = {
        "timeline": asdict(data.timeline) if data.timeline else None,
        "source_rows": data.source_rows,
    }
    if data.stored_baskets:
        arrays |= {f"baskets_{name}": array for name, array in vars(data.stored_baskets).items()}
    if data.interests:
        values["interests"] = {"kinds": list(data.interests.kinds), "clock": data.interests.clock}
        for number, kind in enumerate(data.interests.kinds.values()):
            arrays |= {f"kind{number}_{name}": array for name, array in kind.to_arrays().items()}
    ids = {"users": data.users, "items": data.items}
    if data.new_items:
        ids["new_items"] = data.new_items
    if data.left_out:
        ids["left_out"] = data.left_out
    return Component(values, arrays, ids)


def _with_prefix(prefix: str, arrays: NamedArrays) -> dict[str, Array]:
    """Give the arrays whose names begin so, under the rest of their names."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _stored_interests(stored: Component) -> Interests | None:
    described = stored.values.get("interests")
    if described is None:
        return None
    kinds = {
        name: KindInterests.from_arrays(_with_prefix(f"kind{number}_", stored.arrays))
        for number, name in enumerate(described["kinds"])
    }
    return Interests(kinds, described["clock"])


def without_erased(data: Dataset, erased: frozenset[str]) -> Dataset:
    rows = np.flatnonzero(data.users.erased(erased))
    return data.without_users(rows) if len(rows) else data


class Artifact(ComponentFolder):
    """This is the folder that holds one trained version."""

    def write_scorer(self, scorer: Scorer, description: dict[str, Any]) -> None:
        """Write every component. `description` is JSON for the manifest, such as the settings and the metrics."""
        components = {
            "data": data_component(scorer.detached().data),
            "model": Component({"layout": scorer.model.layout}, scorer.model.to_arrays()),
            "choices": Component(scorer.choices.model_dump(mode="json")),
        }
        components |= {SIGNAL_PREFIX + signal.name: Component(arrays=signal.to_arrays()) for signal in scorer.signals}
        self.write(components, description | {"data_fingerprint": scorer.data.fingerprint})

    def read_data(self) -> Dataset:
        stored = self.read("data")
        arrays = stored.arrays
        matrix = from_named_parts("matrix", arrays)
        others = {
            name: from_named_parts(name, arrays)
            for name in ("seen", "training", *OPTIONAL_MATRICES)
            if f"{name}_shape" in arrays
        }
        timeline = stored.values["timeline"]
        baskets = _with_prefix("baskets_", arrays)
        return Dataset(
            users=stored.ids["users"],
            items=stored.ids["items"],
            row_keys=arrays["row_keys"],
            matrix=matrix,
            seen=others.get("seen", matrix),
            training=others.get("training", matrix),
            ages=arrays.get("ages"),
            timeline=Timeline(**timeline) if timeline else None,
            source_rows=stored.values["source_rows"],
            new_items=stored.ids.get("new_items"),
            left_out=stored.ids.get("left_out"),
            stored_baskets=Baskets(**baskets) if baskets else None,
            declined=others.get("declined"),
            words=others.get("words"),
            interests=_stored_interests(stored),
        )

    def _read_signals(self) -> Iterator[Signal]:
        known = {SIGNAL_PREFIX + kind.name: kind for kind in SIGNALS}
        for name in self.entries:
            if not name.startswith(SIGNAL_PREFIX):
                continue
            if name not in known:
                raise DamagedFileError(f"{self.folder.place} holds {name}, of a later release. Upgrade ease-pipeline.")
            yield known[name].from_arrays(self.read(name).arrays)

    def read_choices(self) -> Choices:
        return Choices(**self.read("choices").values)

    def read_scorer(self, erased: frozenset[str] = frozenset()) -> Scorer:
        """Read the scorer. Erased users are left out even if `ease forget` could not reach this folder."""
        data = without_erased(self.read_data(), erased)
        stored = self.read("model")
        model = open_model(stored.values["layout"], stored.arrays)
        return Scorer(model, data, self.read_choices(), tuple(self._read_signals()))

    def read_model(self, over: Model) -> Model:
        """Read back the model that was just written. It goes into that one's memory, since two may not fit."""
        stored = self.entries["model"]
        written = over.to_arrays()
        arrays = {name: read_array(self.folder, entry, written[name]) for name, entry in stored["arrays"].items()}
        return open_model(stored["values"]["layout"], arrays)

    def stream_dense_weights(self) -> tuple[list[Iterator[tuple[int, Array]]], ItemTotals]:
        """Return Wᵀ in pieces, and diag(P)."""
        arrays = self.entries["model"]["arrays"]
        return stream_rows(self.folder, arrays["by_column"]), read_array(self.folder, arrays["inverse_diagonal"])

    def read_column_factors(self) -> Array:
        return read_array(self.folder, self.entries["model"]["arrays"]["column_factors"])

    def holds_any(self, erased: frozenset[str]) -> bool:
        return bool(self.read_ids("data")["users"].erased(erased).any())

    def erase(self, erased: frozenset[str]) -> None:
        """Take out the users' ids and rows. A model that holds the rows of R is fitted again without them."""
        data = self.read_data()
        remaining = without_erased(data, erased)
        if remaining is not data:
            self.rewrite("data", data_component(remaining))
        stored = self.entries["model"]
        layout = stored["values"]["layout"]
        if LAYOUTS[layout].holds_rows:
            model = open_model(layout, self.read("model").arrays)
            refitted = model.with_rows(fitted_rows(remaining, self.read_choices()))
            if refitted is not model:
                self.rewrite("model", Component(stored["values"], refitted.to_arrays()))
        self.remove_unlisted_files()
