"""A table that cannot be read stops nothing else. This module words the cause, which is recorded and sent on."""

import re

from ease_pipeline.core.errors import EaseError
from ease_pipeline.core.redaction import HIDDEN, redacted_message

# Postgres quotes a value that it cannot cast. That may be somebody's id.
REFUSED_VALUE = re.compile(r'(?<=: )".*"|(?<=value )".*"')


def cause_of(error: EaseError, erased: frozenset[str]) -> str:
    """Give an error's message as one line, without passwords, refused values or the ids that have those digests."""
    message = redacted_message(str(error), erased)
    return REFUSED_VALUE.sub(HIDDEN, message).replace("\n", " ")
