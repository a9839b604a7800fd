"""Why a request to a service failed, and the error that tells users what to do about it."""

import re
from dataclasses import dataclass

from backtalk.errors import ServiceError

TIMEOUT, UNREACHABLE, MALFORMED = "did not answer in time", "cannot be reached", "sent a reply of an unknown form"
EMPTY, CUT = "sent an empty reply", "sent a reply that was cut short"
_LIMITS = "under [requests] in backtalk.toml"


@dataclass
class RequestFailed(Exception):
    """`cause` continues the words "The service". `detail` is the service's own message.

    Attributes:
        status: the HTTP status, or 0 if no answer came. An answer that cannot be used has the status 200.
        pause: the seconds that the service asked to wait, if it did.
        sentence: the sentence that the failure may be about, if the error is to name it.
    """

    cause: str
    status: int = 200
    detail: str = ""
    pause: float | None = None
    sentence: str = ""

    @classmethod
    def of_status(cls, status: int, detail: str, retry_after: str | None = None) -> "RequestFailed":
        # `Retry-After` may also be a date, which translation services do not send.
        pause = float(retry_after) if retry_after and retry_after.isdecimal() else None
        return cls(f"answered with status {status}", status, detail, pause)

    @property
    def is_temporary(self) -> bool:
        return self.status in (0, 200, 408, 429) or self.status >= 500

    @property
    def is_outage(self) -> bool:
        """Whether other sentences would fail too, as they do with a refused key."""
        return self.cause not in (EMPTY, CUT) and self.status not in (400, 413, 422)

    def explain(self, url: str, variable: str, key: str) -> ServiceError:
        """Return the error for users. `variable` is the environment variable that holds the `key`."""
        # A service that refuses a key may quote it in any form.
        detail = "" if self.status == 401 else " ".join(_without_key(self.detail, key).split())[:300].rstrip(".")
        message = f"The service at {url} {self.cause}{': ' * bool(detail)}{detail}. {self._advice(variable)}"
        if self.sentence:
            message += f" The sentence starts with “{self.sentence[:60]}”."
        return ServiceError(message, f"The translation service {self.cause}.")

    def _advice(self, variable: str) -> str:
        if self.cause == TIMEOUT:
            return f"Try again later, or raise `timeout_seconds` {_LIMITS}."
        if self.cause in (EMPTY, CUT) or self.status == 413:
            return "If other sentences work, leave this one out."
        if self.status in (401, 403):
            return f"Check the key in the environment variable {variable}."
        if self.status in (402, 456):
            return "The account's quota is used up."
        if self.status in (400, 404, 405, 422):
            return "Check the address, the model's name and the languages."
        if self.status == 429:
            return f"Try again later, or lower `parallel` {_LIMITS}."
        return "Try again later." if self.status >= 500 else "Check the address, and that the service runs."


def _without_key(text: str, key: str) -> str:
    """Blank the key, and each word that has its start or its end, since services quote a key as `sk-a…wxyz`."""
    if not key:
        return text
    ends = key[:4], key[-4:]
    return re.sub(r"\S+", lambda word: "…" if any(end in word[0] for end in ends) else word[0], text.replace(key, "…"))
