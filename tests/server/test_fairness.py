"""Long requests take turns with short ones."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import toy
from services import eventually

SENTENCES = [f"This is the sentence with the number {n}." for n in range(200)]


@pytest.fixture
def pool():
    with ThreadPoolExecutor(4) as pool:
        yield pool


def post(client, text, **fields):
    return client.post("/v1/translate", json={"text": text, **fields})


def texts(response):
    return [each["translation"] for each in response.raise_for_status().json()["translations"]]


@pytest.mark.parametrize(
    ("layout", "format"),
    [
        (lambda sentences: [" ".join(sentences)], "text"),
        (lambda sentences: [" ".join(sentences[at : at + 2]) for at in range(0, 200, 2)], "text"),
        (lambda sentences: [f"<div><p>{'</p><p>'.join(sentences)}</p></div>"], "html"),
    ],
    ids=["one text", "many texts", "a page"],
)
def test_a_short_request_waits_for_one_piece_and_is_then_served_alone(projects_for, serve, pool, paced, layout, format):
    client = serve(projects_for("en>de"))
    long = pool.submit(post, client, layout(SENTENCES), format=format)
    eventually(lambda: paced.calls)
    short = pool.submit(post, client, "Hurry up.")
    eventually(lambda: client.service.current.queue.batcher.queued_weight)
    paced.release(2)
    assert (texts(short.result()), long.done()) == (["DE: Hurry up."], False)
    assert (len(paced.calls[0]) < 30, paced.calls[1]) == (True, ["Hurry up."])
    paced.release(1000)
    assert texts(long.result()) == layout([f"DE: {each}" for each in SENTENCES])


def test_a_cached_sentence_does_not_wait_for_the_model(projects_for, serve, pool, paced):
    client = serve(projects_for("en>de"))
    paced.release()
    post(client, "Hurry up.")
    pool.submit(post, client, " ".join(SENTENCES))
    eventually(lambda: len(paced.calls) == 2)
    assert texts(post(client, "Hurry up.")) == ["DE: Hurry up."]
    paced.release(1000)


def test_a_long_request_counts_towards_the_limit_but_cannot_fill_the_queue(projects_for, serve, pool, paced):
    client = serve(projects_for("en>de"), max_queue_length=100)
    current, accepted = client.service.current, []
    for text in (" ".join(SENTENCES), *SENTENCES[:2]):
        before = current.characters_in_progress
        accepted.append(pool.submit(post, client, text))
        eventually(lambda before=before: current.characters_in_progress > before)
    refused = post(client, SENTENCES[2])
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    paced.release(1000)
    assert [each.result().status_code for each in accepted] == [200] * 3
    eventually(lambda: current.characters_in_progress == 0)


def test_pieces_give_the_translation_of_the_whole_with_memory_and_terms(project, serve, pool, jsonl):
    project.import_files(jsonl("a.jsonl", toy.corrections("du", 0, 20)))
    project.glossary.add("car", "Boot")
    sources = [source for source, _ in toy.pairs("Sie", 10, 70)]
    lines, client = [" ".join(sources), *sources[-3:]], serve(project)
    served = [text for each in pool.map(lambda line: texts(post(client, line)), lines) for text in each]
    assert served == project.translate(lines)
