"""Advice names a command. Where Prefect shows it, it names the flow that does the same."""

import re

COMMAND = re.compile(
    r"""
    (?P<before>^|[.:][ ]|\n)?
    [`“]ease[ ](?P<command>run|refresh|rules|tune|promote|rollback)
    (?P<arguments>(?:[ ]\d+|[ ]--[a-z-]+)*)[`”]
    """,
    re.VERBOSE,
)


def _as_parameter(argument: str) -> str:
    """Name a command's argument as the flow's form does."""
    if argument.isdigit():
        return f"version {argument}"
    return argument.removeprefix("--").replace("-", "_")


def _as_flow(match: re.Match[str]) -> str:
    before = match["before"]
    starts_sentence = before not in (None, ": ")
    article = "The" if starts_sentence else "the"
    flow = "retrain" if match["command"] == "run" else match["command"]
    phrase = f"{before or ''}{article} flow “{flow}”"
    parameters = [_as_parameter(argument) for argument in match["arguments"].split()]
    # Quick run would start the flow at once, without these values.
    return f"{phrase} with {' and '.join(parameters)} (under Custom run)" if parameters else phrase


def naming_flows(text: str) -> str:
    """Put its flow in the place of each quoted command that has one."""
    return COMMAND.sub(_as_flow, text)
