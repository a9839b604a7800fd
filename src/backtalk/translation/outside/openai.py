"""A language model behind OpenAI's chat protocol as an engine: vLLM, llama.cpp, Ollama or a hosted service."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError

from backtalk.text.defects import is_repeating
from backtalk.text.segments import Segmenter
from backtalk.translation.engine import EngineContext, EngineSettings, Objections
from backtalk.translation.outside.base import OutsideEngine, Question, Reply
from backtalk.translation.outside.failures import CUT, MALFORMED, TIMEOUT, UNREACHABLE, RequestFailed
from backtalk.translation.outside.prompts import Prompter, find_placeholders
from backtalk.translation.outside.replies import translation_in, without_reasoning

if TYPE_CHECKING:
    from backtalk.translation.memory import Remembered
    from backtalk.translation.pipeline import Knowledge

_SAMPLE_TEMPERATURE = 0.7
# A reply may have a token for each character of the source, and these more. The limit keeps a loop cheap.
_SPARE_TOKENS, _REASONING_TOKENS = 24, 4096
# Values of `finish_reason`. vLLM and hosted services have more of them than OpenAI.
_FILTERED = "content_filter"
_AT_THE_LIMIT = ("length", "model_length")
_BROKEN_OFF = ("abort", "aborted", "error", "insufficient_system_resource")


class _Part(BaseModel):
    type: str
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None

    @property
    def text(self) -> str:
        """Some reasoning models answer with a list of parts, of which the reasoning is one."""
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or ""


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Tokens(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Tokens | None = None


class OpenAIEngine(OutsideEngine):
    name, key_variable = "openai", "OPENAI_API_KEY"
    ways: ClassVar = {"examples": (0, 2, 4, 8), "marks": (False, True), "liked": (False, True), "samples": (1, 4)}
    takes_instructions = True

    def __init__(self, settings: EngineSettings, context: EngineContext):
        super().__init__(settings, context)
        self._prompter = Prompter(settings.source_language, settings.target_language, self.service)
        self._client = cache(self._new_client)
        # What the answers have shown of the model: the parameters that it refuses, and "reasoning" if it does that.
        self._traits: set[str] = set()

    def load(self) -> None:
        super().load()
        self._client()

    def _new_client(self) -> Any:
        address = self.service.url.removesuffix("/chat/completions")
        # The client insists on a key, which local servers do not need. `Sender` does the retries.
        return self.import_client().OpenAI(
            base_url=address if urlsplit(address).path else f"{address}/v1",
            api_key=self.read_key() or "none",
            timeout=self.outside.limits.timeout_seconds,
            max_retries=0,
        )

    @property
    def segmenter(self) -> Segmenter:
        return Segmenter(self.settings.source_language, self.settings.target_language, find_placeholders)

    @property
    def uses_examples(self) -> bool:
        return self.service.examples > 0

    def informed(self, knowledge: "Knowledge") -> Self:
        engine = copy(self)
        engine._prompter = self._prompter.informed(knowledge)
        return engine

    def questions(
        self, sentence: str, count: int, examples: Sequence["Remembered"], objections: Objections
    ) -> list[Question]:
        fields = {"messages": self._prompter.messages(sentence, examples, objections)}
        return [Question(sentence, fields, sample) for sample in range(count)]

    def send(self, questions: Sequence[Question], attempt: int) -> Reply:
        [question] = questions
        completion = self._complete(question, attempt)
        found, tokens = self._translation(question.sentence, completion.choices[0]), completion.usage or _Tokens()
        return Reply([[] if found is None else [found]], tokens.prompt_tokens or 0, tokens.completion_tokens or 0)

    def _translation(self, sentence: str, choice: _Choice) -> str | None:
        """Return None if the model refused, or wrote something other than a translation."""
        text = without_reasoning(choice.message.text)
        if choice.message.refusal or choice.finish_reason == _FILTERED:
            return None
        if choice.finish_reason in _BROKEN_OFF:
            raise RequestFailed(CUT)
        if choice.finish_reason in _AT_THE_LIMIT:
            # A long reply that is cut is the model's fault, and a short one the limit's.
            if len(text) >= 1.5 * len(sentence) or is_repeating(sentence, text):
                return None
            if not text:
                self._traits.add("reasoning")
            raise RequestFailed(CUT, pause=0)
        return text and translation_in(text, sentence, self._checker)

    def _complete(self, question: Question, attempt: int) -> _Completion:
        """OpenAI's reasoning models refuse `temperature`, and `max_tokens`, whose new name other servers ignore."""
        traits, limit = set(self._traits), (len(question.sentence) + _SPARE_TOKENS) * 4**attempt
        limit += _REASONING_TOKENS * bool(traits)
        options: dict[str, float] = {"max_completion_tokens" if "max_tokens" in traits else "max_tokens": limit}
        if "temperature" not in traits:
            options["temperature"] = _SAMPLE_TEMPERATURE if question.sample else 0
        create = self._client().chat.completions.with_raw_response.create
        with self._failures():
            try:
                response = create(model=self.settings.model, **question.fields, **options)
                return _Completion.model_validate_json(response.http_response.content)
            except self.import_client().BadRequestError as error:
                # Azure refuses a single sentence in this way, which must not fail the others.
                if error.code == _FILTERED:
                    return _Completion(choices=[_Choice(message=_Message(), finish_reason=_FILTERED)])
                if error.param not in {"max_tokens", "temperature"} - traits or "unsupported" not in str(error.code):
                    raise
                self._traits.add(error.param)
        return self._complete(question, attempt)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        openai = self.import_client()
        try:
            yield
        except openai.APITimeoutError:
            raise RequestFailed(TIMEOUT, 0) from None
        except openai.APIConnectionError as error:
            raise RequestFailed(UNREACHABLE, 0, str(error.__cause__ or "")) from None
        except openai.APIStatusError as error:
            # OpenAI answers 429 for a quota that is used up, too. Waiting does not help then.
            if error.code == "insufficient_quota":
                raise RequestFailed("refused the request", 402) from None
            retry_after = error.response.headers.get("Retry-After")
            raise RequestFailed.of_status(error.status_code, _message_of(error.body), retry_after) from None
        except (ValidationError, ValueError):
            raise RequestFailed(MALFORMED) from None


def _message_of(body: object) -> str:
    """Return the words of an error, which a service gives as an object or as a string. A web page is left out."""
    message = body.get("message") or body.get("detail") if isinstance(body, dict) else body
    return "" if not message or str(message).lstrip().startswith("<") else str(message)
