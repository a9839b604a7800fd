"""JSON message files, with or without comments. Only the strings that change are written again."""

import json
import re
from dataclasses import replace
from functools import partial

from backtalk.errors import InputError
from backtalk.formats.files.file import File
from backtalk.formats.files.textfile import TextFile
from backtalk.translation.documents.document import Document, DocumentOptions
from backtalk.translation.documents.message_tree import MAX_DEPTH, Entry, document_for

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*+|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])", re.DOTALL)
_TOKEN = re.compile(rf"(?P<string>{_STRING})(?P<colon>\s*+:\s*+)?|[\[\]{{}},]|\r\n?|\n", re.DOTALL)


def read(file: File, options: DocumentOptions) -> Document:
    text = TextFile(file, options.encoding).whole()
    strict = _LAST_COMMA.sub(_blanked, _COMMENT.sub(_blanked, text))
    try:
        json.loads(strict, parse_int=str)
    except json.JSONDecodeError as error:
        raise InputError(f"{file.name}, line {error.lineno}: is not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise _too_deep(file.name) from None
    return document_for(file.name, text, [_tree(file.name, strict)], options)


def _blanked(found: re.Match[str]) -> str:
    """Keep a string, and replace anything else with as much white space."""
    return found[1] or re.sub(r"[^\r\n]", " ", found[0])


def _tree(name: str, text: str) -> Entry:
    """Return the strings of valid JSON with their positions, which the `json` module does not give."""
    write = partial(json.dumps, ensure_ascii=text.isascii() and bool(re.search(r"\\u(?!00[0-7])", text)))
    stack, line, after = [Entry(None, 1)], 1, 0
    entry = Entry(None, 1)
    for token in _TOKEN.finditer(text):
        if token["colon"]:
            gap = re.sub(r"\A\s*?(?=\r?\n[ \t]*+\Z)", "", text[after : token.start()][-200:])
            sibling = partial(_sibling, write, token["colon"], gap)
            entry = Entry(json.loads(token["string"]), line, key_span=token.span("string"), write_key=write)
            entry.write_sibling = sibling
            line += token["colon"].count("\n")
        elif token["string"]:
            stack[-1].children.append(
                replace(entry, line=line, text=json.loads(token[0]), span=token.span(), write=write)
            )
        elif token[0] in "[{":
            stack[-1].children.append(entry)
            stack.append(entry)
            if len(stack) > MAX_DEPTH + 1:
                raise _too_deep(name)
        elif token[0] in "]}":
            stack.pop()
        if token[0] in "[{,":
            entry, after = Entry(None, line), token.end()
        line += token[0].isspace()
    return stack[0].children[0] if stack[0].children else stack[0]


def _sibling(write: partial[str], colon: str, gap: str, key: str, text: str) -> str:
    return f"{write(key)}{colon}{write(text)},{gap}"


def _too_deep(name: str) -> InputError:
    return InputError(f"{name} is nested more than {MAX_DEPTH} levels deep, which is the limit.")
