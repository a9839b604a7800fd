"""The patterns of markup, variables and other codes in a text. Each takes linear time on any input."""

import regex

from backtalk.text.words import GRAPHEME

# Without a limit, a run of opening braces would be read to its end from each of them.
_MAX_BRACE_DEPTH = 12


def _braces(depth: int) -> str:
    """Return a pattern for balanced braces that are nested up to `depth` deep."""
    inner = f"|{_braces(depth - 1)}" if depth > 1 else ""
    return r"\{(?:[^{}]{1,200}+" + inner + r"){0,20}+\}"


_ATTRIBUTES = r"""(?:[^<>"'=]++|=\s*+"[^"]*+"|=\s*+'[^']*+'|["'=]){0,150}+"""
TAG = rf"</?(?:[A-Za-z][\w:.-]*+(?:\s{_ATTRIBUTES})?|\d++)/?>|<!--[^<>]*-->"
EMOJI = r"(?=\p{Extended_Pictographic}|\p{Regional_Indicator}|[0-9#*]\uFE0F?\u20E3)" + GRAPHEME
ENTITY = r"&(?:[A-Za-z][\w.]{1,30}|#\d{1,8}|#[xX][0-9A-Fa-f]{1,8});"

_LINK_END = r"\](?:\((?:[^()\n]{1,1000}+|\([^()\n]{0,200}+\)){0,5}+\)|(?<=\w\]|[*`]\])\[[\w .-]{0,50}+\](?!\[))"
MARKDOWN_OPENER = (
    rf"(?:!|(?<![\w\]]))\[(?=(?:[^\[\]\n]{{1,300}}+|!\[[^\[\]\n]{{0,300}}+{_LINK_END}){{1,3}}+{_LINK_END})"
)
MARKDOWN_OPENER += r"|(?<![\w*\\])\*{1,3}+(?![\s*.,;:)])|(?<![\w\\])_{1,2}+(?=\p{L})|(?<![\w~])~~(?![\s~])"
MARKDOWN_CLOSER = rf"{_LINK_END}|(?<![\s*\\])\*{{1,3}}+(?![\w*])|(?<![\s_\\])_{{1,2}}+(?!\w)|(?<![\s~])~~(?!~)"
# A footnote's reference, or the sign at the start of a heading, a list item or a quotation.
MARKDOWN_MARK = r"\[\^[^\s\[\]]{1,50}+\]:?|(?<![^\n])[ \t]*+(?:(?:#{1,6}|[-*+•>]|\[[ xX]\])[ \t]++){1,5}+"

_WIDTH = r"(?:[-+0#]|'(?![st]\b)){0,3}+(?:\*|\d*+)(?:\.[\d*]+)?"
_PRINTF = (
    rf"(?<!\d)%(?:(?:\d+\$|\([\w.-]+\))?{_WIDTH}"
    r"(?:(?:hh?|ll?|[zL])?(?:[sdifuxXeEgGc@]|[raopm](?![a-z]))|<PRI\w{1,12}+>)"
    # Ruby's %<price>.2f
    rf"|<\w{{1,50}}+>{_WIDTH}[sdf](?![a-z]))"
)
PRINTF = regex.compile(_PRINTF)
UNNUMBERED = regex.compile(r"%[^($%<]*(?:[a-zA-Z@]|<PRI\w+>)(?:%%)?|\{(?:[:!][^{}]*)?\}")
"""Matches the whole of a variable that is filled in by its position, such as `%s` or `{}`."""
COUNT_NAME = regex.compile(
    r"(?i)(?<!ac|dis)count(?![ry])|num(?!ber|e)|number_?of|total|amount|quantity|qty|(?<![a-z])n\b"
)
"""Is found in a variable that is named for a number of things, and not in `{country}` or `{order_number}`."""
INTEGER_FORMAT = regex.compile(r"\A%[^{]*[diu]\Z|:[dn]\}")

_EXTENSIONS = (
    "md|txt|csv|tsv|pdf|docx?|xlsx?|pptx?|html?|xml|json|ya?ml|toml|ini|log|png|jpe?g|gif|svg|zip|gz|exe|py|js"
)
_FOLDER_NAME = r"[\w$%~-]++(?:\.\w++)*+"
VALUE = "|".join(
    [
        r"""(?:\b[a-z]{2,8}://|\bwww\.)(?:\([^\s<>()]*\)|(?!\]\()[^\s<>"“”()])+(?<![.,;:!?'’\]»。，*])""",
        r"(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+",
        "[$%#]?" + _braces(_MAX_BRACE_DEPTH),
        # The code of ERB, EJS and JSP
        r"<%(?:[^%<]++|%(?!>)|<(?!%))*+%>",
        r"%[A-Z][A-Z_\d]{2,40}+%",
        rf"{_PRINTF}(?:%%)?|(?<![\d.,])(?:\d[\d.,]*+)?%%|(?<!\d)%\d\b",
        r"(?<!`)(?P<ticks>`{1,3}+)[^`\n]{1,300}+(?P=ticks)",
        # [first name], and formats such as HH:MM[:ss]
        r"(?<![\w:\]])(?:[\w:]{1,30}+)?(?:\[(?:[\w:.]{1,30}+|\[[\w:.]{1,30}+\]){1,4}+\]){1,4}+",
        r"\[\w{1,30}+(?: \w{1,30}+){1,2}+\]",
        # #NAME#, $NAME$, :customer, @summer, #sale, $total, --force, -v and user_name
        r"#[A-Z][A-Z_\d]{1,40}+#|\$[A-Za-z]\w{0,40}+\$",
        r"(?<![^\s(\"'“„]):[A-Za-z]\w++:?|(?<![\w.@&#$])[@#$][A-Za-z_]\w*+(?:[.-]\w++)*+|(?<!\S)--[a-z][\w-]*+",
        r"(?<!\S)-[A-Za-z](?![\w'’-])",
        r"(?<![\w./-])[A-Za-z0-9]++(?:_++[A-Za-z0-9]++)++(?![./]\w)",
        # A Windows path may have spaces, before a capital letter or a further backslash.
        rf"(?:\b[A-Za-z]:|(?<!\S)\\)(?:\\{_FOLDER_NAME}"
        rf"(?: (?=[A-Z(]|\w{{1,30}}\\)(?:\(x86\)|{_FOLDER_NAME})){{0,3}}+)++\\?",
        r"(?<![\w/.~])(?:~|\.{1,2})?(?:/[\w~-]++(?:\.\w++)*+){2,}+/?",
        rf"(?<![\w./-])[\w./-]++(?<=\w\.(?:{_EXTENSIONS})\.?)(?<!\.)|(?<![\w./-])[\w./-]{{1,200}}\.(?:{_EXTENSIONS})(?=\.(?!\w))",
    ]
)

NOT_PLAIN = regex.compile(r"[^\p{L}\d ,!?'’.:-]|\p{Extended_Pictographic}|[.:]\S|\W-")
"""A fast test. If it is not found in a space followed by the text, no other pattern is found in the text."""

_MAX_LABEL_LENGTH = 80
_ACCELERATOR = regex.compile(
    r"(?<![^\s(])(?:&(?=\p{L}(?![\w.]*;))|_(?=\p{Lu}))|(?<=(?<!\S)\p{Lu}\p{Ll}*)&(?=\p{Ll}(?!\w*[;=]))|(?<=(?<!\S)\p{Lu}\p{Ll}?)_(?=\p{Ll})"
)


def find_accelerator(text: str) -> int | None:
    """Return the position of the sign that marks a label's keyboard shortcut, as in `&File` or `Close _Window`."""
    found = _ACCELERATOR.search(text) if len(text) <= _MAX_LABEL_LENGTH else None
    return found.start() if found and text.replace("&&", "").count(found[0]) == 1 else None


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


BLOCK_ELEMENTS = _names(
    "address article aside blockquote body br caption center datalist dd details dialog div dl dt fieldset figcaption "
    "figure footer form h1 h2 h3 h4 h5 h6 head header hgroup hr html iframe legend li link main menu meta nav noscript "
    "ol optgroup option p pre script search section select style summary table tbody td template textarea tfoot th "
    "thead title tr ul video audio"
)
"""HTML elements whose tags end a sentence."""
KEPT_ELEMENTS = _names("code kbd math pre samp script style svg textarea tt var")
"""HTML elements whose content is never translated."""
FORMATTING_ELEMENTS = _names(
    "a abbr b bdi bdo big button cite data del dfn em font i img input ins label mark picture q s small source span "
    "strike strong sub sup time u wbr g bx ex pc sc ec sm em mrk"
)
"""The inline elements of HTML and XLIFF that do not stand for a word, even if their tag has no partner."""
NOT_TO_TRANSLATE = regex.compile(
    r"""(?i)\stranslate\s*+=\s*+["']?no\b|\sclass\s*+=\s*+(?:"[^"]*?|'[^']*?)?(?<![\w-])notranslate(?![\w-])"""
)
