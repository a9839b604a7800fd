"""LibreTranslate as an engine, or any server that speaks its protocol, such as another Backtalk."""

import json
from collections.abc import Sequence
from contextlib import suppress
from http.client import HTTPException
from typing import TYPE_CHECKING, ClassVar
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from pydantic import BaseModel, Field, ValidationError

from backtalk.text.languages import identity
from backtalk.translation.engine import Objections
from backtalk.translation.outside.base import SERVICE_CODES, OutsideEngine, Question, Reply
from backtalk.translation.outside.failures import MALFORMED, TIMEOUT, UNREACHABLE, RequestFailed

if TYPE_CHECKING:
    from backtalk.translation.memory import Remembered


class _Answer(BaseModel):
    text: str = Field(alias="translatedText")
    alternatives: list[str] = []


class LibreTranslateEngine(OutsideEngine):
    """A request has one sentence: a server may limit lists to any length, and its rate limit counts each text."""

    name, key_variable = "libretranslate", "LIBRETRANSLATE_API_KEY"
    ways: ClassVar = {"samples": (1, 4)}

    def questions(
        self, sentence: str, count: int, examples: Sequence["Remembered"], objections: Objections
    ) -> list[Question]:
        return [Question(sentence, {"alternatives": count - 1} if count > 1 else {})]

    def send(self, questions: Sequence[Question], attempt: int) -> Reply:
        [question], key = questions, self.read_key()
        languages = {"source": _code(self.settings.source_language), "target": _code(self.settings.target_language)}
        body = {"q": question.sentence, **languages, "format": "text", **question.fields}
        address = self.service.url.removesuffix("/translate") + "/translate"
        data = json.dumps(body | ({"api_key": key} if key else {})).encode()
        try:
            request = Request(address, data, {"Content-Type": "application/json", "User-Agent": "Backtalk"})
            with urlopen(request, timeout=self.outside.limits.timeout_seconds) as response:
                answer = _Answer.model_validate_json(response.read())
        except HTTPError as error:
            message = _message_of(error)
            if error.code == 400 and "API key" in message:
                raise RequestFailed("needs a key", 401) from None
            raise RequestFailed.of_status(error.code, message, error.headers["Retry-After"]) from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, TimeoutError):
                raise RequestFailed(TIMEOUT, 0) from None
            raise RequestFailed(UNREACHABLE, 0, str(cause)) from None
        except ValidationError:
            raise RequestFailed(MALFORMED) from None
        return Reply([[answer.text, *answer.alternatives]])


def _code(language: str) -> str:
    """LibreTranslate tells varieties apart only for Chinese and Portuguese."""
    base, script, region = identity(language)
    if (base, script) == ("zh", "Hant"):
        return "zh-Hant"
    return "pt-BR" if (base, region) == ("pt", "BR") else SERVICE_CODES.get(base, base)


def _message_of(error: HTTPError) -> str:
    with error, suppress(OSError, HTTPException, ValueError, LookupError, TypeError):
        return str(json.load(error)["error"])
    return ""
