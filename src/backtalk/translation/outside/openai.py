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
from backtalk.translation.outside.base import MALFORMED, TIMEOUT, UNREACHABLE, OutsideEngine, Question, Reply
from backtalk.translation.outside.prompts import Prompter, find_placeholders
from backtalk.translation.outside.replies import translation_in, without_reasoning
from backtalk.translation.outside.sending import RequestFailed

if TYPE_CHECKING:
    from backtalk.translation.memory import Remembered
    from backtalk.translation.pipeline import Knowledge

_SAMPLE_TEMPERATURE = 0.7
# A reply may have a token for each character of the source, and these more. The limit keeps a loop cheap.
_SPARE_TOKENS, _REASONING_TOKENS = 24, 4096


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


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
        choice, tokens = completion.choices[0], completion.usage or _Tokens()
        text, translations = without_reasoning(choice.message.content or ""), list[str]()
        if choice.finish_reason == "length":
            # A long reply that is cut is the model's fault, and a short one the limit's.
            if len(text) < 1.5 * len(question.sentence) and not is_repeating(question.sentence, text):
                self._traits.update(() if text else ["reasoning"])
                raise RequestFailed("sent a reply that was cut short", pause=0)
        elif not (choice.message.refusal or choice.finish_reason == "content_filter"):
            found = translation_in(text, question.sentence, self._checker) if text else text
            translations += [] if found is None else [found]
        return Reply([translations], tokens.prompt_tokens or 0, tokens.completion_tokens or 0)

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
            body = error.body if isinstance(error.body, dict) else {}
            detail = str(body.get("message") or body.get("detail") or "")
            # OpenAI answers 429 for a quota that is used up, too. Waiting does not help then.
            if error.code == "insufficient_quota":
                raise RequestFailed("refused the request", 402) from None
            raise RequestFailed.of_status(
                error.status_code, detail, error.response.headers.get("Retry-After")
            ) from None
        except (ValidationError, ValueError):
            raise RequestFailed(MALFORMED) from None
