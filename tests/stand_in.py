"""A stand-in for translation services, written from the published APIs of OpenAI, LibreTranslate and DeepL.

It translates the toy language formally, unless an example, a style note or `formality` asks for "du".
"""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import toy

KEY = "secret-key-0123456789"
ENGINES = ("openai", "libretranslate", "deepl")
DEEPL_TARGETS = {"DE", "EN-GB", "EN-US", "ES", "ES-419", "NB", "PT-BR", "PT-PT", "ZH-HANS", "ZH-HANT"}


def toy_translation(sentence, you="Sie"):
    words = {"You": you, "the": "das", **toy.COLOURS, **toy.THINGS}
    words |= {verb: stem + {"du": "st", "Sie": "en"}[you] for verb, stem in toy.VERBS.items()}
    return re.sub(r"\w+", lambda word: words.get(word[0], word[0]), sentence)


def sentence_of(body):
    return body["messages"][-1]["content"].splitlines()[-2].partition(": ")[2]


class StandIn(ThreadingHTTPServer):
    """Each of `script` replaces one answer, and `always` all later ones.

    An entry is a status, the bytes of a body, a text as the translation, a dict for a chat's choice, a function of the
    request's body that returns one of those, or "hang", which answers when `released` is set.
    """

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.always, self.bodies, self.keys = [], None, [], []
        self.released, self.lock = threading.Event(), threading.Lock()

    def chat(self, body, fault):
        told = " ".join(each["content"] for each in body["messages"])
        informal = re.search(r"\bdu\b|rejected", told) or body.get("temperature")
        text = toy_translation(sentence_of(body), "du" if informal else "Sie") if fault is None else fault
        choice = text if isinstance(text, dict) else {"message": {"content": text}, "finish_reason": "stop"}
        return 200, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 3}}

    def libretranslate(self, body, fault):
        others = {"alternatives": [toy_translation(body["q"], "du")]} if body.get("alternatives") else {}
        return 200, {"translatedText": toy_translation(body["q"]) if fault is None else fault, **others}

    def deepl(self, body, fault):
        if len(body["text"]) > 50 or body["target_lang"] not in DEEPL_TARGETS or "-" in body["source_lang"]:
            return 400, {"message": "A value is not supported."}
        you = "du" if body.get("formality") == "prefer_less" else "Sie"
        texts = [toy_translation(each, you) if fault is None else fault for each in body["text"]]
        fields = {"detected_source_language": "EN", "billed_characters": 1}
        return 200, {"translations": [{"text": each, **fields} for each in texts]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        service, content = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        body = json.loads(content)
        with service.lock:
            service.bodies.append(body)
            service.keys.append(key := body.get("api_key") or self.headers.get("Authorization", "").partition(" ")[2])
            fault = service.script.pop(0) if service.script else service.always
        fault = fault(body) if callable(fault) else fault
        if fault == "hang":
            fault = service.released.wait(120) and None
        routes = {
            "/v1/chat/completions": service.chat,
            "/translate": service.libretranslate,
            "/v2/translate": service.deepl,
        }
        if self.path not in routes or len(content) > 128 * 1024:
            status, answer = 404 if self.path not in routes else 413, {}
        elif isinstance(fault, int):
            message = f"It failed for the key {key}"
            status, answer = (
                fault,
                {"error": {"message": message} if "chat" in self.path else message, "message": message},
            )
        else:
            status, answer = (
                fault
                if isinstance(fault, tuple)
                else (200, fault)
                if isinstance(fault, bytes)
                else routes[self.path](body, fault)
            )
        answer = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

    def log_message(self, *_):
        pass


@contextmanager
def running():
    with StandIn() as service:
        threading.Thread(target=service.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield service
        finally:
            service.released.set()
            service.shutdown()
