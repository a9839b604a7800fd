"""A project's settings, which are stored in `backtalk.toml`. `docs/settings.md` explains each setting."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from backtalk.errors import InputError, explain

FILE_NAME = "backtalk.toml"
DEFAULT_PORT = 8000
# For samples that people are shown. At higher temperatures most samples are poor, and choices teach little.
SAMPLE_TEMPERATURE = 0.6
MIN_ESTIMATOR_SOURCES = 20
DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Fraction = Annotated[float, Field(gt=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Precision = Literal["auto", "float32", "bfloat16"]
Serving = Literal["auto", "int8", "float32", "torch"]
Effort = Literal["actions", "seconds"]
EngineName = Literal["openai", "libretranslate", "deepl"]
RetrySetting = Literal["trusted", "all", "off"]
Normalisation = Literal["shrunk", "z", "mean", "none"]
BaselineName = Literal["none", "running", "leave-one-out", "group", "logged"]


def _check_label(text: str) -> str:
    if not (0 < len(text) <= 100 and text.isprintable() and text == text.strip()):
        raise ValueError("must be 1 to 100 printable characters, with no space around them")
    return text


def _check_origin(text: str) -> str:
    if not re.fullmatch(r"(?:https?://[\w.:\[\]-]+|(?:chrome|moz|safari-web)-extension://(?:[\w-]+|\*))/?", text):
        raise ValueError(
            f"must be a scheme and a host, such as https://shop.example or chrome-extension://ID, not {text!r}"
        )
    return text.rstrip("/").lower()


def _check_host(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+", text):
        raise ValueError(f"must be a host's name without scheme or port, such as mt.shop.example, not {text!r}")
    return text.lower()


def _check_url(text: str) -> str:
    """No message repeats the address, which may have a key in it."""
    text = text.strip()
    try:
        parts = urlsplit(text)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or re.search(r"[^!-~]", text):
        raise ValueError("must start with http:// or https:// and a host, such as http://localhost:8080/v1")
    if "@" in parts.netloc or "?" in text or "#" in text:
        raise ValueError("must have no password and no query, since it is stored. Put a key in the environment")
    return text.rstrip("/")


def _check_variable(text: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}", text):
        raise ValueError("must be an environment variable's name in capitals, such as MT_KEY, and not the key itself")
    return text


Label = Annotated[str, AfterValidator(_check_label)]
Url = Annotated[str, AfterValidator(_check_url)]
Variable = Annotated[str, AfterValidator(_check_variable)]
Style = Annotated[str, Field(max_length=4000)]


class Section(BaseModel):
    """A frozen, validated group of settings or options. Unknown names are errors."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], place: str) -> Self:
        """Validate `values`. An error's message starts with `place`, which says where they came from."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(f"{place}: {explain(error)}.") from None


class LearnSettings(Section):
    """The `[learn]` table. A setting that is None is chosen from the model, the method and the amount of feedback."""

    epochs: Count | None = None
    learning_rate: Positive | None = None
    batch_tokens: Count | None = None
    train_embeddings: bool = False
    frozen_layers: Annotated[int, Field(ge=0)] | None = None
    checkpoint_seconds: NotNegative = 120
    lora_rank: Annotated[int, Field(ge=0, le=512)] | None = None
    memory_gb: Positive | None = None
    piece_tokens: Count | None = None
    recompute: bool | None = None
    page_records: Count = 50_000
    background_reward: bool = True
    kl: NotNegative = 0.0
    even_case: bool = True

    trust_visitors: bool = False
    max_per_visitor: Count = 50

    drop_flagged: bool = False
    min_consistency: Share | None = None
    min_agreement: Share | None = None
    max_item_variance: Share | None = None

    normalise_ratings: Normalisation = "shrunk"
    min_rating: Share = 0.65
    min_query_recall: Share = 1.0
    filter_queries: bool = True
    match: Literal["exact", "soft"] = "exact"

    marks: Literal["tokens", "sentence", "random"] = "tokens"
    correct_weight: NotNegative = 1.0
    error_weight: Annotated[float, Field(le=0)] = 0.0
    penalty: NotNegative = 0.3
    penalise: Literal["span", "first"] = "first"
    after_error_weight: Share = 1.0
    end_weight: NotNegative = 0.1
    sign_weight: NotNegative = 0.4

    beta: Positive = 0.1
    attention_dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1

    baseline: BaselineName | None = None
    self_normalise: bool = True
    length_normalise: bool = True
    clip: Annotated[float, Field(ge=1)] = 10.0

    reward: Annotated[str, Field(min_length=1)] | None = None
    references: Literal["all", "approved"] = "all"
    estimator: Count | None = None
    update_estimator: bool = False
    samples: Annotated[int, Field(ge=1, le=256)] = 5
    temperature: Positive = 0.5
    sharpness: Positive = 0.005
    mle_weight: NotNegative = 0.05


class OnlineSettings(Section):
    """The `[online]` table, for `simulate` and `campaign learn`."""

    batch_lines: Annotated[int, Field(ge=1, le=256)] = 16
    learning_rate: Positive | None = None
    evaluations: Annotated[int, Field(ge=1, le=1000)] = 4
    passes: Annotated[int, Field(ge=1, le=100)] = 1
    budget: Positive | None = None
    effort: Effort = "actions"
    oracle: Literal["trained", "reference"] = "trained"
    diagnostics: bool = False

    temperature: Positive = 0.5
    anneal_start: Annotated[int, Field(ge=0)] = 0
    temperature_decay: Fraction = 1.0
    rate_decay: Fraction | None = None

    control_variate: Literal["average", "confidence", "score-function", "none"] = "average"
    samples: Annotated[int, Field(ge=2, le=64)] = 4
    preference: Literal["binary", "continuous"] = "binary"
    pairs: Literal["sampled", "perturbed"] = "sampled"
    min_probability: Fraction = 0.1

    regulator: Literal[
        "thrifty", "lstm", "epsilon-greedy", "uncertainty", "random", "correction", "marking", "self"
    ] = "thrifty"
    actions: Literal["reg2", "reg3", "reg4"] = "reg4"
    fixed_targets: bool = False
    rehearsal: Annotated[int, Field(ge=0, le=256)] = 8
    marking_method: Literal["unlikelihood", "markings"] = "unlikelihood"
    cost_share: Fraction = 0.085
    correction_share: Share = 0.1
    epsilon: Share = 0.25
    base_cost: Positive = 1.0
    validation: Literal["probability", "chrf"] = "probability"
    validation_lines: Count = 48


class MarkerSettings(Section):
    encoder: Annotated[str, Field(min_length=1)] = DEFAULT_ENCODER
    epochs: Count = 12
    max_items: Annotated[int, Field(ge=20)] = 10_000


class RewardSettings(Section):
    """The `[reward]` table, for `reward train`."""

    network: Literal["encoder", "cnn", "bilstm-cnn"] = "encoder"
    encoder: Annotated[str, Field(min_length=1)] = DEFAULT_ENCODER
    loss: Literal["regression", "bradley-terry"] | None = None
    soft_preferences: bool = True
    inverse_frequency: bool = False
    p_aux: Annotated[float, Field(ge=0, lt=1)] = 0.8
    epochs: Count = 20
    max_items: Annotated[int, Field(ge=20)] = 10_000


class RecurrentSettings(Section):
    """The architecture and training of `pretrain`'s model. A setting that is None is chosen from the amount of text."""

    cell: Literal["gru", "lstm"] = "gru"
    attention: Literal["bahdanau", "luong"] = "bahdanau"
    vocabulary: Literal["subword", "word"] = "subword"
    vocabulary_size: Annotated[int, Field(ge=10, le=500_000)] | None = None
    embedding_size: Annotated[int, Field(ge=4, le=4096)] | None = None
    hidden_size: Annotated[int, Field(ge=4, le=4096)] | None = None
    layers: Annotated[int, Field(ge=1, le=8)] = 1
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.2
    epochs: Annotated[int, Field(ge=1, le=1000)] | None = None
    learning_rate: Positive = 5e-3
    batch_tokens: Count = 1024


class RerankSettings(Section):
    """The training and features of `rerank train`. A setting that is None depends on the method and the candidates."""

    epochs: Count | None = None
    optimiser: Literal["adam", "sgd", "adadelta"] = "adam"
    learning_rate: Positive | None = None
    sharpness: Positive | None = None
    baseline: Literal["sentence", "average", "none"] = "sentence"
    preference: Literal["binary", "continuous"] = "binary"
    min_probability: Fraction = 0.005
    regularisation: NotNegative | None = None
    perturbation: Positive = 0.5
    logged: Annotated[int, Field(ge=1, le=1000)] = 8
    shards: Annotated[int, Field(ge=1, le=256)] = 1
    top_features: Count = 10_000
    sparse: bool = True
    version: Annotated[int, Field(ge=0)] | None = None
    estimator: Count | None = None
    max_span: Annotated[int, Field(ge=1, le=200)] = 10
    pass_through: bool = True
    language: str = "en"
    ignore_case: bool | None = None


class RaterSettings(Section):
    """How simulated raters behave, and which translations they are shown."""

    metric: Literal["chrf", "bleu", "gleu", "ter"] = "chrf"
    levels: Annotated[int, Field(ge=2)] = 5
    noise: Share = 0.0
    skew: Positive = 1.0
    raters: Annotated[int, Field(ge=1, le=100_000)] = 1
    repeats: Count = 1
    bias: NotNegative = 0.0
    bad_raters: Share = 0.0
    marking: Literal["edits", "substring"] = "edits"
    click_on: Literal["wrong", "right"] = "wrong"
    query_words: Count = 2
    temperature: Positive = SAMPLE_TEMPERATURE

    @model_validator(mode="after")
    def _check_enough_raters(self) -> Self:
        if self.repeats > self.raters:
            raise ValueError(f"`repeats` is {self.repeats}, which needs at least as many `raters`, not {self.raters}")
        return self


class JudgeSettings(Section):
    margin: NotNegative = 0.5
    alpha: Annotated[float, Field(gt=0, le=0.05)] = 0.05
    keep_limit: NotNegative = 1.0


class ServeSettings(Section):
    allowed_hosts: list[Annotated[str, AfterValidator(_check_host)]] = []
    cors_origins: list[Annotated[str, AfterValidator(_check_origin)]] = []
    retention_days: NotNegative = 30
    sample_share: Share = 0.0
    sample_temperature: Positive = SAMPLE_TEMPERATURE
    retry: RetrySetting = "trusted"
    auto_trial_share: Annotated[float, Field(ge=0, lt=1)] = 0.0
    fallback_version: Annotated[int, Field(ge=0)] | None = None

    max_body_bytes: Count = 1_000_000
    max_text_length: Annotated[int, Field(ge=1, le=50_000)] = 10_000
    max_texts: Count = 128
    max_request_length: Count = 30_000
    max_queue_length: Count = 100_000
    max_document_bytes: Annotated[int, Field(ge=1, le=50_000_000)] = 10_000_000
    max_document_length: Annotated[int, Field(ge=1, le=10_000_000)] = 1_000_000
    anonymous_burst: Count = 200
    anonymous_per_minute: Positive = 600


class RequestSettings(Section):
    """The `[requests]` table, for outside engines."""

    timeout_seconds: Annotated[float, Field(gt=0, le=3600)] = 60
    parallel: Annotated[int, Field(ge=1, le=256)] = 4


class NewEngine(Section):
    """The options of `init --engine` and `engine add`."""

    engine: EngineName
    url: Url
    model: Label | None = None
    key_variable: Variable | None = None
    style: Style | None = None

    @classmethod
    def of(cls, engine: str | None, **options: str | None) -> Self:
        options["engine"] = engine and engine.lower()
        return cls.parse({name: value for name, value in options.items() if value is not None}, "The engine")

    @model_validator(mode="after")
    def _check_engine_takes_options(self) -> Self:
        if self.engine == "openai" and self.model is None:
            raise ValueError("`openai` needs --model, the name that the service has for the model")
        if self.engine != "openai" and self.style:
            raise ValueError(f"`{self.engine}` takes no instructions, so it cannot follow --style")
        return self


class Service(Section):
    """How a version reaches an outside engine, and how it uses the feedback. `learn` chooses the latter.

    Attributes:
        style: the version's own style note. None stands for the project's.
        examples: how many corrections of similar sentences are used.
        marks: whether the prompt has the errors that were marked in similar lines.
        liked: whether well-rated translations are examples too.
        samples: how many translations to choose from: by the `estimator`, or else by their likeness to the examples.
    """

    url: Url
    key_variable: Variable | None = None
    style: Style | None = None
    examples: int = 4
    marks: bool = True
    liked: bool = False
    samples: int = 1
    estimator: int | None = None
    formality: Literal["prefer_more", "prefer_less"] | None = None


class Settings(Section):
    model: Annotated[str, Field(min_length=1)]
    source_language: str
    target_language: str
    engine: EngineName | None = None
    url: Url | None = None
    key_variable: Variable | None = None
    style: Style | None = None
    prompt: str | None = None
    precision: Precision = "auto"
    serving: Serving = "auto"
    corrector: Count | None = None
    database_url: str | None = None
    experts: list[str] = []
    blank_contacts: bool = False
    learn: LearnSettings = LearnSettings()
    online: OnlineSettings = OnlineSettings()
    marker: MarkerSettings = MarkerSettings()
    judge: JudgeSettings = JudgeSettings()
    reward: RewardSettings = RewardSettings()
    serve: ServeSettings = ServeSettings()
    requests: RequestSettings = RequestSettings()

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if (self.engine is None) != (self.url is None):
            raise ValueError("`engine` and `url` go together, and one of them is missing")
        return self

    @classmethod
    def read(cls, project: Path) -> Self:
        path = project / FILE_NAME
        if not path.is_file():
            raise InputError(
                f"{project.resolve()} is not a project: it has no {FILE_NAME}. "
                "Name one with -C DIR, or make one with `backtalk init`."
            )
        try:
            return cls.parse(tomllib.loads(path.read_text(encoding="utf-8-sig")), str(path))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
