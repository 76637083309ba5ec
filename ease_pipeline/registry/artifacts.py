"""A version's model and the data it was trained on, as a folder of checksummed files."""

import secrets
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ease_pipeline.errors import DamagedFileError
from ease_pipeline.files import Folder
from ease_pipeline.interactions.matrix import Interactions, Timeline
from ease_pipeline.models.adjustments import Choices
from ease_pipeline.models.baselines import ItemCounts, UserNeighbors
from ease_pipeline.models.dense import DenseEase
from ease_pipeline.models.dual import DualEase
from ease_pipeline.models.matrices import Array, from_named_parts, named_parts
from ease_pipeline.models.ranking import Model
from ease_pipeline.models.sparse_weights import SparseWeights
from ease_pipeline.registry.arrays import read_array, stream_rows, write_array
from ease_pipeline.source.ids import Ids
from ease_pipeline.validation.fitting import Scorer

FORMAT = 1
MANIFEST = "manifest.json"
MODELS: list[type[Model]] = [DenseEase, DualEase, SparseWeights, UserNeighbors, ItemCounts]


class Artifact:
    def __init__(self, place: str) -> None:
        self.folder = Folder(place)

    @cached_property
    def manifest(self) -> dict[str, Any]:
        manifest = self.folder.read_json(MANIFEST)
        if manifest["format"] != FORMAT:
            raise DamagedFileError(
                f"{self.folder.place} has format {manifest['format']}, not {FORMAT}. Upgrade ease-pipeline."
            )
        return manifest

    def _write_arrays(self, arrays: dict[str, Array], suffix: str = "") -> dict[str, Any]:
        return {name: write_array(self.folder, name + suffix, array) for name, array in arrays.items()}

    def _read_arrays(self, group: str) -> dict[str, Array]:
        return {name: read_array(self.folder, entry) for name, entry in self.manifest[group].items()}

    def _write_data(self, data: Interactions) -> dict[str, Any]:
        arrays = named_parts("matrix", data.matrix) | {"row_keys": data.row_keys}
        for name, other in (("seen", data.seen), ("training", data.training)):
            arrays |= {} if other is data.matrix else named_parts(name, other)
        arrays |= {} if data.ages is None else {"ages": data.ages}
        ids = {
            name: {"type": each.type_name, "file": self.folder.write_table(name, pa.table({"id": each.values}))}
            for name, each in (("users", data.users), ("items", data.items))
        }
        # An erasure rewrites these files. New names keep the old ones whole until the manifest has moved on.
        return {"data": self._write_arrays(arrays, f"-{secrets.token_hex(4)}"), "ids": ids}

    def write(self, scorer: Scorer, description: dict[str, Any]) -> None:
        """The manifest comes last, so a folder without one is a leftover."""
        data = scorer.data
        manifest = description | self._write_data(data)
        manifest |= {
            "format": FORMAT,
            "layout": scorer.model.layout,
            "choices": asdict(scorer.choices),
            "data_fingerprint": data.fingerprint,
            "source_rows": data.source_rows,
            "timeline": data.timeline and asdict(data.timeline),
            "model": self._write_arrays(scorer.model.to_arrays()),
            "adjustments": self._write_arrays({"scale": scorer.scale, "bias": scorer.bias}),
        }
        self.folder.write_json(MANIFEST, manifest)

    def read_data(self) -> Interactions:
        manifest, arrays = self.manifest, self._read_arrays("data")
        entries = (manifest["ids"][name] for name in ("users", "items"))
        users, items = (Ids.of(entry["type"], self.folder.read_table(entry["file"])["id"]) for entry in entries)
        matrix = from_named_parts("matrix", arrays)
        seen, training = (
            from_named_parts(name, arrays) if f"{name}_shape" in arrays else matrix for name in ("seen", "training")
        )
        timeline = manifest["timeline"] and Timeline(**manifest["timeline"])
        rows = manifest["source_rows"]
        return Interactions(
            users, items, arrays["row_keys"], matrix, seen, training, arrays.get("ages"), timeline, rows
        )

    def read_scorer(self, erased: frozenset[str] = frozenset()) -> Scorer:
        """Erased users are left out even if `ease forget` could not reach this folder."""
        data, adjustments = self.read_data(), self._read_arrays("adjustments")
        if len(rows := np.flatnonzero(data.users.erased(erased))):
            data = data.without_users(rows)
        kind = next(model for model in MODELS if model.layout == self.manifest["layout"])
        choices = Choices(**self.manifest["choices"])
        return Scorer(
            kind.from_arrays(self._read_arrays("model")), data, choices, adjustments["scale"], adjustments["bias"]
        )

    def stream_dense_weights(self) -> tuple[list[Iterator[tuple[int, Array]]], Array]:
        """Wᵀ in pieces, and diag(P)."""
        model = self.manifest["model"]
        return stream_rows(self.folder, model["by_column"]), read_array(self.folder, model["inverse_diagonal"])

    def erase(self, erased: frozenset[str]) -> None:
        data, manifest = self.read_data(), self.manifest
        if len(rows := np.flatnonzero(data.users.erased(erased))):
            manifest |= self._write_data(data.without_users(rows))
            self.folder.write_json(MANIFEST, manifest)
        arrays = [entry for group in ("data", "model", "adjustments") for entry in manifest[group].values()]
        files = [*manifest["ids"].values(), *(part for entry in arrays for part in entry["parts"])]
        self.folder.remove(set(self.folder.names()) - {each["file"] for each in files} - {MANIFEST})
