"""The comment in which a PO entry keeps what Backtalk proposed.

It is a translator's comment, because `msgmerge` replaces all other comments. `msgmerge` also copies it to an entry with
a similar source, so a checksum ties it to its source and plural form.
"""

import json
import re
import zlib
from collections.abc import Iterable

from backtalk.formats.bilingual.po_syntax import PoEntry

COMMENT = re.compile(r'Backtalk \(([^()]{1,100}+)\) proposed ("(?:[^"\\]++|\\.)*+") \[([0-9a-f]{8})\]')
# Some tools wrap long comments at spaces and hyphens. Whatever would then be ambiguous is escaped.
_FRAGILE = re.compile(r"[^\S ]|(?<=[ -]) |-(?=-)|(?<=-)-|[\x7f-\x9f]")
_MAX_PROPOSALS = 100


def comment_for(sources: tuple[str, str], form: int, proposal: str, system: str) -> str:
    """`sources` are the entry's `msgid` and `msgid_plural`."""
    written = _FRAGILE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(proposal, ensure_ascii=False))
    return f"# Backtalk ({system}) proposed {written} [{_checksum(sources, form, proposal)}]"


def proposals_of(entry: PoEntry, sources: tuple[str, str], forms: Iterable[int]) -> dict[int, dict[str, str]]:
    """Return the fields `translation` and `system` for each of the plural `forms` that has a proposal."""
    lines = (comment[1:].strip() for comment in entry.comments.values() if comment[1:2] not in tuple(",.:|!"))
    text = "".join(line if re.search(r"\S-\Z", line[-2:]) else f"{line} " for line in lines)
    found, forms = dict[int, dict[str, str]](), list(forms)[:_MAX_PROPOSALS]
    for system, written, checksum in COMMENT.findall(text)[-_MAX_PROPOSALS:]:
        try:
            proposal = json.loads(written)
        except ValueError:
            continue
        fields = {"translation": proposal, "system": system}
        found |= {form: fields for form in forms if checksum == _checksum(sources, form, proposal)}
    return found


def _checksum(sources: tuple[str, str], form: int, proposal: str) -> str:
    return f"{zlib.crc32(json.dumps([*sources, form, proposal]).encode()):08x}"
