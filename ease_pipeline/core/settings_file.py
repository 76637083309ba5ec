"""This module reads ease.toml, and says plainly what is wrong with it."""

import codecs
import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ease_pipeline.core import references
from ease_pipeline.core.errors import UsageError
from ease_pipeline.core.removed_settings import replacement_advice
from ease_pipeline.core.roles import Hidden, declared, fields_by_key
from ease_pipeline.core.setting_types import Section
from ease_pipeline.core.settings import Settings, Workspace

Parsed = TypeVar("Parsed", bound=Workspace)

# These sections hold a table for each name, as in [placements.home].
NAMED = {name for name, field in Settings.model_fields.items() if get_origin(field.annotation) is dict}


def _class_of(section: str) -> type[Section]:
    annotation: Any = Settings.model_fields[section].annotation
    found: type[Section] = get_args(annotation)[1] if section in NAMED else annotation
    return found


FIELDS = {section: fields_by_key(_class_of(section)) for section in Settings.model_fields}
KEYS = {section: list(fields) for section, fields in FIELDS.items()}


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """Give " Did you mean …?" with the nearest known name, or an empty text if none is near."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = get_close_matches(wrong.lower(), by_lower_case, n=1, cutoff=0.5)
    return f" Did you mean {by_lower_case[nearest[0]]}?" if nearest else ""


def _unknown_key(place: tuple[str, ...]) -> str:
    homes = [section for section, keys in KEYS.items() if place[-1] in keys]
    if homes and place[0] not in NAMED:
        heading = f"{homes[0]}.NAME" if homes[0] in NAMED else homes[0]
        return f"it belongs under [{heading}]."
    known = KEYS[place[0]] if len(place) > 1 else list(KEYS)
    advice = suggestion(place[-1], known) or f" The known ones are {', '.join(known)}."
    return f"unknown key.{advice}"


def _complaint(error: ErrorDetails, place: tuple[str, ...]) -> str:
    if error["type"] == "extra_forbidden":
        return replacement_advice(place, error["input"]) or _unknown_key(place)
    if error["type"] == "missing":
        return "it is missing; add it."
    if error["type"] in ("model_type", "dict_type") and place[0] in NAMED and len(place) < 3:
        return f"it must stand in a section with a name, headed [{place[0]}.NAME]"
    if error["type"] == "model_type":
        return f"it must be a section, headed [{place[0]}]"
    return re.sub(r"^Value error, ", "", error["msg"]).replace("Input should", "it should")


def _place_of(error: ErrorDetails) -> tuple[str, ...]:
    """Give the keys that lead to a fault. After those, pydantic also names the type that it tried."""
    location = tuple(map(str, error["loc"]))
    if len(location) < 2:
        return location
    section, key = location[:2]
    field = FIELDS[section].get(key)
    is_table = field is not None and get_origin(field.annotation) is dict  # such as [source.weights]
    return location[:3] if section in NAMED or is_table else location[:2]


def _may_repeat_value(error: ErrorDetails, place: tuple[str, ...]) -> bool:
    """Say whether a complaint may show the faulty value. It may not if that could hold a password."""
    if len(place) < 2 or error["type"] in ("extra_forbidden", "missing"):
        return False
    section = place[0]
    if section == "store":  # Its places are refused precisely if they are URLs with credentials.
        return False
    if section in NAMED and isinstance(error["input"], dict):  # A whole table would show its SQL.
        return False
    field = FIELDS[section].get(place[-1])
    return field is None or not declared(field, Hidden)


def _explain(failure: ValidationError, prefix: str = "") -> str:
    """Give an indented line for each faulty key, with `prefix` before its name."""
    complaints: dict[str, list[str]] = defaultdict(list)
    for error in failure.errors():
        place = _place_of(error)
        subject = (prefix + ".".join(place)).rstrip(".")
        if _may_repeat_value(error, place):
            subject += f" = {error['input']!r}"
        complaints[subject].append(_complaint(error, place))
    lines = []
    for subject, reasons in complaints.items():
        why = ", or ".join(reasons)
        lines.append(f"  {subject}: {why}" if subject else f"  {why}")
    return "\n".join(lines)


def _toml_advice(text: str, error: str) -> str:
    """Name a key that stands twice, or a character that only looks like a space or a quote."""
    if place := re.search(r"line (\d+), column (\d+)", error):
        line = text.split("\n")[int(place[1]) - 1]
        if error.startswith("Cannot overwrite a value") and (key := re.match(r"\s*(\w+)\s*=", line)):
            return f"The key {key[1]} stands twice in its section. Keep one of the two."
        column = int(place[2])
        found = line[column - 1 : column]
        if not found.isascii() and not found.isalpha():
            name = unicodedata.name(found, "unknown").lower()
            return (
                f"The character there is U+{ord(found):04X}, “{name}”. Type a plain space or a straight quote instead."
            )
    return 'Each key stands once in its section, and text needs straight quotes: table = "orders".'


def read_text(path: Path) -> str:
    """Read a settings file, in any of the encodings and line endings that editors on Windows save."""
    try:
        raw = path.read_bytes()
        is_utf_16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = raw.decode("utf-16" if is_utf_16 else "utf-8-sig")
        return text.replace("\r\n", "\n").replace("\r", "\n")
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
    """Read the settings, or raise a UsageError that names every fault.

    Args:
        path: The file. Relative paths in it count from its folder.
        regularization: A value that fixes λ for this run alone, even under a hold.
    """
    content = _read(path)
    if regularization is not None and isinstance(content.setdefault("model", {}), dict):
        content["model"]["regularization"] = regularization
    settings = _validate(Settings, content, path)
    if found := complaints_about(settings):
        raise UsageError("\n".join([f"{path} needs correcting:", *found]))
    return settings if regularization is None else settings.for_this_run("model.regularization")


def load_workspace(path: Path, even_if_broken: bool = False) -> Workspace:
    """Read [store] alone.

    Args:
        path: The file, which need not exist or be complete.
        even_if_broken: Take the defaults if the file has a fault, and raise no error.
    """
    try:
        return _validate(Workspace, {"store": _read(path).get("store", {})}, path)
    except UsageError:
        if path.exists() and not even_if_broken:
            raise
        return _validate(Workspace, {}, path)
