"""DeepL's API as an engine."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from backtalk.text.languages import base_language, identity
from backtalk.translation.engine import Objections
from backtalk.translation.outside.base import SERVICE_CODES, OutsideEngine, Question, Reply
from backtalk.translation.outside.failures import MALFORMED, TIMEOUT, UNREACHABLE, RequestFailed

if TYPE_CHECKING:
    from backtalk.translation.memory import Remembered


class DeepLEngine(OutsideEngine):
    """DeepL gives one translation of a sentence. The version's model, unless it is `deepl`, is the `model_type`."""

    name, key_variable = "deepl", "DEEPL_AUTH_KEY"
    ways: ClassVar = {"formality": (None, "prefer_more", "prefer_less")}
    questions_per_request = 50

    def load(self) -> None:
        _ = self._client

    @cached_property
    def _client(self) -> Any:
        deepl = self.import_client()
        # The client has these two settings only for the whole process. `Sender` does the retries.
        deepl.http_client.max_network_retries = 0
        deepl.http_client.min_connection_timeout = self.outside.limits.timeout_seconds
        address = self.service.url.removesuffix("/translate").removesuffix("/v2")
        return deepl.DeepLClient(self.read_key(required=True), server_url=f"{address}/", send_platform_info=False)

    def questions(
        self, sentence: str, count: int, examples: Sequence["Remembered"], objections: Objections
    ) -> list[Question]:
        return [Question(sentence, {"formality": self.service.formality})]

    def send(self, questions: Sequence[Question], attempt: int) -> Reply:
        client, deepl, source = self._client, self.import_client(), base_language(self.settings.source_language)
        try:
            results = client.translate_text(
                [each.sentence for each in questions],
                source_lang=SERVICE_CODES.get(source, source),
                target_lang=_target_code(self.settings.target_language),
                model_type=None if self.settings.model == self.name else self.settings.model,
                preserve_formatting=True,
                **questions[0].fields,
            )
        except deepl.ConnectionException as error:
            if str(error).startswith("Request timed out"):
                raise RequestFailed(TIMEOUT, 0) from None
            raise RequestFailed(UNREACHABLE, 0, str(error).rpartition("(Caused by ")[2].removesuffix(")")) from None
        except deepl.DeepLException as error:
            raise RequestFailed.of_status(error.http_status_code or 400, str(error).partition("message: ")[2]) from None
        except (TypeError, ValueError, AttributeError):
            # The client reads a reply without checking its form.
            raise RequestFailed(MALFORMED) from None
        if not all(isinstance(each.text, str) for each in results):
            raise RequestFailed(MALFORMED)
        return Reply([[each.text] for each in results])


def _target_code(language: str) -> str:
    """DeepL needs a variety for English and Portuguese, and accepts one for Chinese and Spanish."""
    base, script, region = identity(language)
    varieties = {
        "en": "en-US" if region in (None, "US") else "en-GB",
        "pt": "pt-BR" if region == "BR" else "pt-PT",
        "zh": f"zh-{script}",
        "es": "es" if region in (None, "ES") else "es-419",
    }
    return varieties.get(base) or SERVICE_CODES.get(base, base)
