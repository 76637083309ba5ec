"""This module reads ease.toml, and says plainly what is wrong with it."""

import codecs
import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ease_pipeline.core import references
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.setting_types import Section
from ease_pipeline.core.settings import Settings, Workspace

Parsed = TypeVar("Parsed", bound=Workspace)


def _keys(section: type[Section]) -> list[str]:
    return [field.alias or key for key, field in section.model_fields.items()]


# These sections hold a table for each name, as in [placements.home].
NAMED = {name: get_args(field.annotation)[1] for name, field in Settings.model_fields.items() if field.default == {}}
KEYS = {name: _keys(NAMED.get(name) or field.annotation) for name, field in Settings.model_fields.items()}  # type: ignore[arg-type]


def suggestion(wrong: str, known: Iterable[str]) -> str:
    by_lower_case = {name.lower(): name for name in known}
    nearest = get_close_matches(wrong.lower(), by_lower_case, n=1, cutoff=0.5)
    return f" Did you mean {by_lower_case[nearest[0]]}?" if nearest else ""


def _unknown_key(place: tuple[str, ...]) -> str:
    homes = [f"{section}.NAME" if section in NAMED else section for section, keys in KEYS.items() if place[-1] in keys]
    known = KEYS[place[0]] if len(place) > 1 else list(KEYS)
    if homes and place[0] not in NAMED:
        return f"it belongs under [{homes[0]}]."
    return "unknown key." + (suggestion(place[-1], known) or f" The known ones are {', '.join(known)}.")


def _complaint(error: ErrorDetails, place: tuple[str, ...]) -> str:
    if error["type"] == "extra_forbidden":
        return _unknown_key(place)
    if error["type"] == "missing":
        return "it is missing; add it."
    if error["type"] in ("model_type", "dict_type") and place[0] in NAMED and len(place) < 3:
        return f"it must stand in a section with a name, headed [{place[0]}.NAME]"
    if error["type"] == "model_type":
        return f"it must be a section, headed [{place[0]}]"
    return re.sub(r"^Value error, ", "", error["msg"]).replace("Input should", "it should")


def _explain(failure: ValidationError, prefix: str = "") -> str:
    complaints: dict[str, list[str]] = defaultdict(list)
    for error in failure.errors():
        is_deep = error["loc"][1:2] in (("weights",), ("limits",)) or NAMED.keys() & error["loc"][:1]
        place = tuple(map(str, error["loc"][: 3 if is_deep else 2]))
        # Places may be URLs with credentials, and an unknown key may hold anything.
        shown = error["type"] not in ("extra_forbidden", "missing") and len(place) > 1 and place[0] != "store"
        shown &= not isinstance(error["input"], dict) or place[0] not in NAMED  # A whole table would show its SQL.
        subject = (prefix + ".".join(place)).rstrip(".") + (f" = {error['input']!r}" if shown else "")
        complaints[subject].append(_complaint(error, place))
    return "\n".join(f"  {subject}{': ' if subject else ''}{', or '.join(why)}" for subject, why in complaints.items())


def _toml_advice(text: str, error: str) -> str:
    """Name the character at which the reading stopped, if it only looks like a space or a quote."""
    if place := re.search(r"line (\d+), column (\d+)", error):
        found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not found.isascii() and not found.isalpha():
            name = unicodedata.name(found, "unknown").lower()
            return (
                f"The character there is U+{ord(found):04X}, “{name}”. Type a plain space or a straight quote instead."
            )
    return 'Each key stands once in its section, and text needs straight quotes: table = "orders".'


def read_text(path: Path) -> str:
    try:
        raw = path.read_bytes()
        wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return raw.decode("utf-16" if wide else "utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except FileNotFoundError:
        raise UsageError(f"There is no {path}.\nWrite one with `ease init`, or name another with --config.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.\nName the settings file with --config.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _read(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.\n{_toml_advice(text, str(error))}") from None


def _validate(kind: type[Parsed], content: dict[str, Any], path: Path) -> Parsed:
    try:
        return kind.model_validate(content).relative_to(path.absolute().parent)
    except ValidationError as failure:
        raise UsageError(f"{path} needs correcting:\n{_explain(failure)}") from None


def complaints_about(settings: Settings) -> list[str]:
    """Find what does not fit together in sections that are each sound."""
    found = [f"  {complaint}" for complaint in references.complaints(settings)]
    for name in settings.variants:
        try:
            settings.of_variant(name)
        except ValidationError as failure:
            found.append(_explain(failure, f"variants.{name}."))
    return found


def load_settings(path: Path, regularization: float | None = None) -> Settings:
    """Read the settings. `regularization` fixes λ for this run alone."""
    content = _read(path)
    if regularization is not None and isinstance(content.setdefault("model", {}), dict):
        content["model"]["regularization"] = regularization
    settings = _validate(Settings, content, path)
    if found := complaints_about(settings):
        raise UsageError("\n".join([f"{path} needs correcting:", *found]))
    return settings if regularization is None else settings.for_this_run("model.regularization")


def load_workspace(path: Path, even_if_broken: bool = False) -> Workspace:
    """Read [store] alone. The file need not exist, or be complete."""
    try:
        return _validate(Workspace, {"store": _read(path).get("store", {})}, path)
    except UsageError:
        if path.exists() and not even_if_broken:
            raise
        return _validate(Workspace, {}, path)
