"""Backtalk as a service's client: keys, failures, limits, the cache and usage."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import stand_in
import toy
from services import eventually
from stand_in import ENGINES, KEY

from backtalk import BacktalkError, InputError, Project
from backtalk.translation.outside.failures import RequestFailed
from backtalk.translation.outside.sending import Sender

LINE, FORMAL = "You buy the old car.", "Sie kaufen das alte Auto."
CUT = {"message": {"content": "Sie kaufen"}, "finish_reason": "length"}
FAULTS = {
    "rate limit": (429, "status 429"),
    "server error": (500, "status 500"),
    "timeout": ("hang", "did not answer in time"),
    "empty": ("", "empty reply"),
    "no JSON": (b"<html>Bad gateway</html>", "unknown form"),
    "cut JSON": (b'{"translatedText": "Sie kau', "unknown form"),
    "other JSON": (b'{"choices": [], "translations": [{"text": 5}], "translatedText": null}', "unknown form"),
}
CASES = [(engine, *FAULTS[name]) for engine in ENGINES for name in FAULTS]
CASES += [("openai", CUT | {"finish_reason": why}, "cut short") for why in ("length", "model_length", "abort", "error")]


@pytest.mark.parametrize(("engine", "fault", "cause"), CASES)
def test_a_failure_is_tried_again_and_then_is_a_clear_error_that_is_not_cached(outside, service, engine, fault, cause):
    project = outside(engine, toml="[requests]\ntimeout_seconds = 0.1" * (fault == "hang"))
    service.always = fault
    with pytest.raises(BacktalkError, match=cause) as raised:
        project.translate([LINE])
    [usage] = project.status().usage
    assert (usage.requests, usage.failures) == ((8, 8) if fault == 429 else (3, 3))
    assert service.url in str(raised.value)
    assert KEY not in str(raised.value)

    settings = project.path / "backtalk.toml"
    settings.write_text(settings.read_text().partition("[requests]")[0])
    service.always, service.script = None, [fault] * (fault != "hang")
    assert Project.open(project.path).translate([LINE]) == [FORMAL]


@pytest.mark.parametrize(("status", "advice"), [(401, "Check the key"), (404, "Check the address"), (456, "quota")])
@pytest.mark.parametrize("engine", ENGINES)
def test_a_refusal_is_not_tried_again(outside, service, engine, status, advice):
    service.always = status
    with pytest.raises(BacktalkError, match=advice) as raised:
        outside(engine).translate([LINE])
    assert (len(service.bodies), KEY in str(raised.value)) == (1, False)


@pytest.mark.parametrize(
    ("engine", "answer", "words"),
    [
        (
            "libretranslate",
            (400, {"error": "Visit the portal to get an API key"}),
            "needs a key.*LIBRETRANSLATE_API_KEY",
        ),
        ("libretranslate", (403, {"error": "Too many request limits violations"}), "403: Too many request limits"),
        ("openai", (404, {"error": "model 'small' not found"}), "404: model 'small' not found"),
        ("openai", (404, b"<html>Not here</html>"), r"404\. Check"),
        ("openai", (400, {"error": {"message": f"Wrong key {KEY[:6]}***{KEY[-4:]} given"}}), "400: Wrong key … given"),
        ("deepl", (503, {}), "Try again later"),
    ],
)
def test_an_error_has_the_services_words_without_any_part_of_the_key(outside, service, engine, answer, words):
    service.always = answer
    with pytest.raises(BacktalkError, match=words):
        outside(engine).translate([LINE])


@pytest.mark.parametrize(("engine", "fault"), [("openai", 400), ("libretranslate", 413), ("libretranslate", "")])
def test_the_error_names_the_one_sentence_that_fails(outside, service, engine, fault):
    service.always = lambda body: fault if "boat" in str(body) else None
    with pytest.raises(BacktalkError, match="The sentence starts with “You see the boat"):
        outside(engine).translate([LINE, "You see the boat."])


def test_a_sentence_that_a_content_filter_refuses_does_not_fail_the_others(outside, service):
    refusal = 400, {"error": {"message": "Filtered.", "param": "prompt", "code": "content_filter"}}
    service.always = lambda body: refusal if "boat" in str(body) else None
    usual, refused = outside().translate_lines([LINE, "You see the boat."])
    assert (usual.translation, refused.translation) == (FORMAL, "You see the boat.")
    assert "no usable translation" in refused.warnings[0]


def test_a_reply_may_be_a_list_of_parts(outside, service):
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Easy."}]}, {"type": "text", "text": FORMAL}]
    service.always = {"message": {"content": parts}, "finish_reason": "stop"}
    assert outside().translate([LINE]) == [FORMAL]


def test_a_quota_that_is_used_up_is_no_rate_limit(outside, service):
    service.always = 429, {"error": {"message": "No credit", "code": "insufficient_quota"}}
    with pytest.raises(BacktalkError, match="quota is used up"):
        outside().translate([LINE])
    assert len(service.bodies) == 1


def pauses_between(failures, patient):
    waited = []

    class Clock(threading.Event):
        wait = staticmethod(waited.append)

    def request(attempt):
        if failures:
            raise failures.pop()

    with suppress(RequestFailed):
        Sender(1, patient)._send(request, False, Clock())
    return waited


@pytest.mark.parametrize(("patient", "pauses"), [(True, [0, 7.0, 7.0]), (False, [0])])
def test_retry_after_is_kept_to_unless_a_client_of_the_server_would_wait_too_long(patient, pauses):
    assert pauses_between([RequestFailed.of_status(429, "", "7")] * 2, patient) == pauses


def test_a_run_outlasts_a_limit_per_minute():
    assert sum(pauses_between([RequestFailed.of_status(429, "")] * 99, patient=True)) > 60


@pytest.mark.parametrize("engine", ENGINES)
def test_an_answer_is_paid_for_once_and_counted_and_the_key_is_stored_nowhere(outside, service, engine, notes):
    project = outside(engine)
    assert project.translate([LINE, "", "42 %s", LINE]) == [FORMAL, "", "42 %s", FORMAL]
    assert Project.open(project.path).translate([LINE], version=0) == [FORMAL]
    [usage] = project.status().usage
    assert (usage.requests, usage.failures, usage.characters) == (1, 0, len(LINE))
    assert (usage.input_tokens, usage.output_tokens) == ((10, 3) if engine == "openai" else (0, 0))
    assert service.keys == [KEY]
    assert not [path for path in project.path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    assert KEY not in notes


def test_answers_before_a_failure_are_not_paid_for_again(outside, service):
    project, lines = outside(toml="[requests]\nparallel = 1"), [source for source, _ in toy.pairs("Sie")[:4]]
    service.script = [None, None, 401]
    with pytest.raises(BacktalkError):
        project.translate(lines)
    project.translate(lines)
    assert len(service.bodies) == 5


def test_requests_run_side_by_side_up_to_the_limit(outside, service):
    project, together = outside(toml="[requests]\nparallel = 3"), threading.Barrier(3, timeout=60)
    running, counts = [], []

    def wait_for_two_others(body):
        running.append(body)
        counts.append(len(running))
        together.wait()
        running.remove(body)

    service.always = wait_for_two_others
    project.translate([source for source, _ in toy.pairs("Sie")[:9]])
    assert (len(counts), max(counts)) == (9, 3)


def test_during_an_outage_one_call_tries_the_service_and_the_others_fail_at_once(outside, service):
    project, service.always = outside(), 503
    with pytest.raises(BacktalkError):
        project.translate([LINE])
    service.always, sent = "hang", len(service.bodies)
    with ThreadPoolExecutor() as threads:
        trying = threads.submit(project.translate, [LINE])
        eventually(lambda: len(service.bodies) > sent)
        with pytest.raises(BacktalkError, match="503"):
            project.translate(["You see the car."])
        service.released.set()
        assert trying.result() == [FORMAL]
    assert project.translate(["You see the car."]) == ["Sie sehen das Auto."]


def test_deepl_gets_requests_within_its_limits(outside, service):
    lines = [source for source, _ in toy.pairs("Sie")[:120]] + [f"{n} " + "你好吗，" * 400 for n in range(20, 40)]
    outside("deepl").translate(lines)
    assert max(len(each["text"]) for each in service.bodies) == 50


@pytest.mark.parametrize(
    ("language", "deepl", "libretranslate"),
    [("de-CH", "DE", "de"), ("pt", "PT-PT", "pt"), ("pt_BR", "PT-BR", "pt-BR"), ("zh-TW", "ZH-HANT", "zh-Hant"),
     ("zh", "ZH-HANS", "zh"), ("es-MX", "ES-419", "es"), ("deu_Latn", "DE", "de"), ("no", "NB", "nb")],
)  # fmt: skip
def test_each_service_gets_its_own_code_for_a_language(outside, service, language, deepl, libretranslate):
    for engine in ("deepl", "libretranslate"):
        outside(engine, name=engine, to=language).translate([LINE])
    assert (service.bodies[0]["target_lang"], service.bodies[-1]["target"]) == (deepl, libretranslate)


@pytest.mark.parametrize(
    ("engine", "path"),
    [("openai", "/v1/"), ("openai", "/v1/chat/completions"), ("deepl", "/v2"), ("deepl", "/v2/translate"),
     ("libretranslate", "/translate"), ("libretranslate", "/")],
)  # fmt: skip
def test_an_address_may_be_copied_from_the_services_docs(outside, service, engine, path):
    assert outside(engine, url=f" {service.url}{path}").translate([LINE]) == [FORMAL]


def test_a_reasoning_model_gets_the_parameters_that_it_accepts_and_room_to_reason(outside, service):
    def refuse(body):
        name = next((name for name in ("max_tokens", "temperature") if name in body), None)
        return name and (400, {"error": {"message": "No.", "param": name, "code": "unsupported_parameter"}})

    project, service.always = outside(), refuse
    assert project.translate([LINE]) == [FORMAL]
    project.translate(["You see the car."])
    assert (len(service.bodies), service.bodies[-1]["max_completion_tokens"] > 4000) == (4, True)

    thinking = {"message": {"content": "<think>The user"}, "finish_reason": "length"}
    service.always = lambda body: thinking if body["max_tokens"] < 4000 else f"<think>Easy.</think>\n\n{FORMAL}"
    assert outside(name="other").translate([LINE]) == [FORMAL]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"url": "https://me:hunter2@mt.example"}, "no password"),
        ({"url": "https://mt.example/?key=hunter2"}, "no query"),
        ({"url": "https://me:hunter2/x@mt.example"}, "must start with http"),
        ({"url": "https://mt.example/v1?"}, "no query"),
        ({"url": "localhost:8080"}, "must start with http"),
        ({"url": "file:///etc/hosts"}, "must start with http"),
        ({"url": None}, "`url` is missing"),
        ({"key_variable": "sk-hunter2"}, "not the key itself"),
        ({"model": None}, "needs --model"),
        ({"engine": "google"}, "'openai', 'libretranslate' or 'deepl'"),
        ({"engine": "deepl", "style": "Be brief."}, "takes no instructions"),
    ],
)
def test_a_bad_option_is_refused_without_repeating_a_key(outside, tmp_path, options, message):
    with pytest.raises(InputError, match=message) as raised:
        outside(**options)
    assert ("hunter2" in str(raised.value), (tmp_path / "shop").exists()) == (False, False)


def test_an_engine_may_be_spelt_as_its_maker_spells_it(outside):
    assert outside("DeepL").status().engine == "deepl"


def test_the_key_comes_from_the_variable_that_the_version_names(outside, service, monkeypatch):
    project = outside(key_variable="OTHER_KEY")
    with pytest.raises(InputError, match="environment variable OTHER_KEY"):
        project.translate([LINE])
    monkeypatch.setenv("OTHER_KEY", "other\n")
    project.translate([LINE])
    assert service.keys == ["other"]
    monkeypatch.delenv("DEEPL_AUTH_KEY")
    with pytest.raises(InputError, match="DEEPL_AUTH_KEY"):
        outside("deepl", name="deepl").translate([LINE])


def test_a_missing_client_names_its_extra(outside, monkeypatch):
    monkeypatch.setitem(sys.modules, "deepl", None)
    with pytest.raises(InputError, match="extra `deepl`"):
        outside("deepl").translate([LINE])


def test_erasing_and_pruning_remove_the_cached_answers_and_keep_the_usage(outside):
    project = outside("libretranslate")
    for remove in (lambda: project.erase(containing="old car"), project.prune):
        project.translate([LINE])
        remove()
        assert not [path for path in project.path.rglob("*") if path.is_file() and b"alte" in path.read_bytes()]
    assert project.status().usage[0].requests == 2


def test_version_0_keeps_its_model_once_it_has_answered_but_may_move(outside, service):
    project = outside()
    settings, original = (path := project.path / "backtalk.toml"), path.read_text()
    project.translate([LINE])
    for old, new in (("small", "large"), ("openai", "deepl")):
        settings.write_text(original.replace(old, new))
        with pytest.raises(InputError, match="backtalk engine add"):
            Project.open(project.path).translate([LINE])
    with stand_in.running() as moved:
        settings.write_text(original.replace(service.url, moved.url))
        assert (Project.open(project.path).translate([LINE]), len(moved.bodies)) == ([FORMAL], 1)


@pytest.mark.parametrize("engine", ENGINES)
def test_translating_imports_no_torch(outside, engine):
    marked = {"source": "You see the car.", "translation": "Sie sehen das Auto.", "errors": [{"start": 0, "end": 3}]}
    project = outside(engine, *toy.corrections("du", 0, 20), marked)
    project.glossary.add("car", "Wagen")
    lines = ["You see the car.", "You see the <b>old</b> car today."]
    script = (
        f"import backtalk, sys; print(backtalk.Project.open(sys.argv[1]).translate({lines}), 'torch' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script, project.path], capture_output=True, text=True, check=True)
    assert printed.stdout.endswith("das <b>alte</b> Wagen today.'] False\n")
