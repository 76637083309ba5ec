"""Advice names a command. Where Prefect shows it, it names the flow that does the same."""

import re

COMMAND = re.compile(r"(^|[.:] |\n)?[`“]ease (run|refresh|rules|tune|promote|rollback)((?: \d+| --[a-z-]+)*)[`”]")


def _as_flow(match: re.Match[str]) -> str:
    start, flow = match[1], "retrain" if match[2] == "run" else match[2]
    fields = [f"version {word}" if word.isdigit() else word[2:].replace("-", "_") for word in match[3].split()]
    article = "the" if start in (None, ": ") else "The"
    return f"{start or ''}{article} flow “{flow}”{' with ' + ' and '.join(fields) if fields else ''}"


def naming_flows(text: str) -> str:
    return COMMAND.sub(_as_flow, text)
