"""This module finds out who is calling, and what they may ask for.

The shop's server has the key. A browser has a token that was signed with that key, or is only a visitor.
"""

import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any, Self

import jwt
from jwt.types import Options

from ease_pipeline.api.bodies import checked_id
from ease_pipeline.api.limits import CLOCK_SECONDS, WITH_KEY, WITHOUT_KEY, Allowance
from ease_pipeline.api.refusals import RefusalError
from ease_pipeline.core.errors import UsageError

KEY_VARIABLE = "EASE_API_KEY"
SHORTEST_KEY = 32  # Any customer can try keys against their own token, as fast as their machine allows.
ALGORITHM = "HS256"
# A shop's clock may be ahead of ours, and many libraries write a numeric id as a number.
CHECKS: Options = {"require": ["exp", "sub"], "verify_iat": False, "verify_sub": False}
MILLISECONDS_FROM = 10**11  # As seconds this is the year 5138, and as milliseconds 1973.


@dataclass(frozen=True)
class Caller:
    """A caller with neither the key nor a user is only a visitor.

    Attributes:
        user: The user whom their token names.
    """

    has_key: bool = False
    user: str | None = None

    @property
    def allowance(self) -> Allowance:
        return WITH_KEY if self.has_key else WITHOUT_KEY

    def user_for(self, named: str | None, field: str) -> str | None:
        """Give the user whom a call is about, if its body names that one. `field` is where it does."""
        if self.has_key:
            return named
        if named in (None, self.user):
            return self.user
        if self.user is None:
            message = "Naming a user needs the key, or a token for that user, in the header Authorization."
            raise RefusalError(HTTPStatus.UNAUTHORIZED, message, field)
        raise RefusalError(HTTPStatus.FORBIDDEN, "The token is for another user. Leave user_id out.", field)

    def check_time(self, at: datetime | None, field: str) -> None:
        """Refuse a browser's time unless it is about now. An earlier showing could take the credit for an order."""
        if at and not self.has_key and abs((at - datetime.now(UTC)).total_seconds()) > CLOCK_SECONDS:
            message = f"Without the key, a time must be within {CLOCK_SECONDS} seconds of now. Leave it out."
            raise RefusalError(HTTPStatus.UNPROCESSABLE_ENTITY, message, field)


def _unauthorized(message: str) -> RefusalError:
    return RefusalError(HTTPStatus.UNAUTHORIZED, message)


def _user_in(claims: dict[str, Any]) -> str:
    if int(claims["exp"]) >= MILLISECONDS_FROM:
        raise _unauthorized("The token would never expire. Give exp in seconds since 1970, and not in milliseconds.")
    try:
        return checked_id(claims["sub"])
    except ValueError as error:
        raise _unauthorized(f"The token's sub is no user. {error}.") from None


@dataclass(frozen=True)
class Keys:
    """There is one key, or none. There are two while one takes the other's place."""

    values: Sequence[bytes] = field(repr=False)

    @classmethod
    def from_environment(cls) -> Self:
        keys = os.environ.get(KEY_VARIABLE, "").split()
        if not all(len(key) >= SHORTEST_KEY and key.isascii() for key in keys):
            raise UsageError(
                f"{KEY_VARIABLE} must have at least {SHORTEST_KEY} characters of ASCII, or it could be guessed.\n"
                "Make one with: openssl rand -hex 32"
            )
        return cls([key.encode() for key in keys])

    def are_in(self, authorization: str) -> bool:
        """Say whether the header Authorization holds a key."""
        bearer = _bearer(authorization)
        return any(secrets.compare_digest(bearer, key) for key in self.values)

    def browser(self, authorization: str) -> Caller:
        """Give the caller whose header Authorization holds no key. A bad token is refused, and makes no visitor."""
        if not authorization:
            return Caller()
        for key in self.values:
            try:
                secret = jwt.Key.from_secret(key, ALGORITHM)
                claims = jwt.decode(_bearer(authorization), secret, algorithms=[ALGORITHM], options=CHECKS)
            except jwt.ExpiredSignatureError:
                raise _unauthorized("The token has expired. Get a new one from the shop.") from None
            except (jwt.DecodeError, jwt.InvalidAlgorithmError):
                continue
            except jwt.InvalidTokenError as error:  # Its signature is good, so the shop made it.
                raise _unauthorized(f"{error}. A token needs sub and exp. Leave out aud and nbf.") from None
            return Caller(user=_user_in(claims))
        raise _unauthorized(
            f'The header Authorization must be "Bearer" and then the API\'s {KEY_VARIABLE}, '
            f"or a token that was signed with it by {ALGORITHM}."
        )


def _bearer(authorization: str) -> bytes:
    scheme, _, value = authorization.partition(" ")
    return value.strip().encode() if scheme.lower() == "bearer" else b""
