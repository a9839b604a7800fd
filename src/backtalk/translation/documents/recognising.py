"""Recognising a structured file by its first bytes, to warn before it is translated line by line."""

import re

_STARTS = {
    "a Word or Excel file": rb"\APK\x03\x04",
    "XLIFF": rb"(?s)\A\s*(?:<\?xml.*?)?<xliff\b",
    "an HTML page": rb"(?is)\A\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)?<(?:!doctype html|html|head|body)\b",
    "a PO file": rb'(?m)^msgid ".*"\s*\n(?:".*"\s*\n)*(?:msgstr|msgid_plural) "',
    "JSON": rb'\A\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:',
    "Markdown": rb"\A---\r?\n(?:.*\n)+?---\r?\n|(?m:^```\w*\r?$)|\A#{1,2} \S.*\n\s*\n",
    "YAML": rb"\A(?:(?:#.*|---|\s*)\r?\n){0,20}+[\w-]+:[ \t]*\r?\n +[\w\"'-]+:",
    "a table": rb'\A"?\w[\w ]{0,30}"?(?:([,;\t])"?\w[\w ]{0,30}"?)+\r?\n(?:.*\1.*\n){2}',
}


def structured_format(start: bytes) -> str | None:
    """Return what kind of file starts with these bytes, or None if they may be plain lines."""
    start = start[:4000].removeprefix(b"\xef\xbb\xbf")
    return next((name for name, pattern in _STARTS.items() if re.search(pattern, start)), None)
