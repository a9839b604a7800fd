"""HTML is read by a parser. The engine here writes every word in capitals, so what it touched is plain to see."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import html as parser

from backtalk.translation.markup import split_html

LENGTH = 200_000


@pytest.fixture
def shout(pipeline_of):
    pipeline = pipeline_of(str.upper)
    return lambda text: pipeline.translate([text], html=[True])[0].text


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("<p v-if=\"n > 1\" data-x='a->b'>Two bikes</p>", "<p v-if=\"n > 1\" data-x='a->b'>TWO BIKES</p>"),
        ("<li>\n  Ride it\n  home.\n</li>\n<li>Rest.", "<li>\n  RIDE IT HOME.\n</li>\n<li>REST."),
        (
            "<div translate=no><p>Keep <b>it</b></p><p translate=yes>Go</p></div>On",
            "<div translate=no><p>Keep <b>it</b></p><p translate=yes>GO</p></div>ON",
        ),
        ('<p class="x notranslate">Keep<p>Go', '<p class="x notranslate">Keep<p>GO'),
        (
            "Ask <span translate='no'>Red <i>Fox</i></span> or <kbd>make it</kbd>.",
            "ASK <span translate='no'>Red <i>Fox</i></span> OR <kbd>make it</kbd>.",
        ),
        (
            "<script>if (a < b) go('<p>x</p>')</script><pre> a\n b</pre>Go<!-- a > b -->",
            "<script>if (a < b) go('<p>x</p>')</script><pre> a\n b</pre>GO<!-- a > b -->",
        ),
        (
            "<img alt='a \"red\" bike' src=a.png><input placeholder=name value=x>",
            '<img alt="A &quot;RED&quot; BIKE" src=a.png><input placeholder="NAME" value=x>',
        ),
        (
            '<meta name="description" content="Bikes"><meta name="robots" content="all">',
            '<meta name="description" content="BIKES"><meta name="robots" content="all">',
        ),
        (
            '<img translate="no" alt="Fox"><input type="submit" value="Send">',
            '<img translate="no" alt="Fox"><input type="submit" value="SEND">',
        ),
        ("Tea &amp; cake, 1 < 2, caf&eacute;, 5&nbsp;kg", "TEA &amp; CAKE, 1 &lt; 2, CAFÉ, 5&nbsp;KG"),
        ("A cat <img src=a> ran <i></i> off.", "A CAT <img src=a> RAN <i></i> OFF."),
        ("{% if a < b %}Go{% endif %} <code>a\n< b</code>", "{% if a < b %}GO{% endif %} <code>a\n< b</code>"),
        ("<% if a < b %>Go to <%= shop.name %><% end %>", "<% if a < b %>GO TO <%= shop.name %><% end %>"),
        ("Go <b translate=no><script>a<b //\n</script></b>", "GO <b translate=no><script>a<b //\n</script></b>"),
        ("<a>Home</a>\n<a>Shop</a>", "<a>HOME</a>\n<a>SHOP</a>"),
        ("<![if IE]>Old<![endif]><![odd[ x ]]>", "<![if IE]>OLD<![endif]><![odd[ x ]]>"),
    ],
)
def test_only_what_people_read_is_translated(shout, source, expected):
    assert shout(source) == expected


def test_the_engine_reads_plain_sentences(pipeline_of):
    read = []
    text = "<p>We don&#39;t\nsell <b>red</b> bikes. You can&rsquo;t <a href='/'>ask</a>.</p><a>Home</a> | <a>Shop</a>"
    pipeline_of(lambda sentence: read.append(sentence) or sentence).translate([text], html=[True])
    assert read[:4] == ["We don't sell red bikes.", "You can't ask.", "Home", "Shop"]


def test_no_output_becomes_markup():
    split = split_html('<b title="Hi">One</b><!-- c -->')
    joined = split.join(['<b title="Hallo">Eins</b> <b onclick="x"> <i> & <!-- d --><!-- c -->', '"><i>'])
    assert joined == '<b title="Hallo">Eins</b> &lt;b onclick="x"&gt; &lt;i&gt; &amp; &lt;!-- d --&gt;<!-- c -->'
    assert split.join([split.pieces[0], '"><i>']).startswith('<b title="&quot;&gt;&lt;i&gt;">')


@pytest.mark.parametrize("opening", ["<script>", "<!-- > ", "<a ", "<a x='"])
def test_markup_that_never_closes_is_kept_to_the_end(opening):
    text = "Hello " + opening * (LENGTH // len(opening))
    split = split_html(text)
    assert (split.pieces, split.join(split.pieces)) == (["Hello "], text)


def test_thousands_of_comments_and_tags_stay_in_their_places():
    split = split_html("<p><b>a</b><!-- > --></p>" * 10_000)
    assert (
        split.join([each.replace("a", "<i>") for each in split.pieces]) == "<p><b>&lt;i&gt;</b><!-- > --></p>" * 10_000
    )


_words = st.lists(st.sampled_from(["red", "bike", "Go", "now.", "&amp;", "%s", "12"]), min_size=1, max_size=3).map(
    " ".join
)
_inline = st.recursive(
    _words | st.just("<img src=a>"),
    lambda inner: st.builds(
        "<{0}>{1}</{0}>".format,
        st.sampled_from(["b", "i", "span"]),
        st.lists(inner, min_size=1, max_size=3).map(" ".join),
    ),
    max_leaves=6,
)


@given(st.lists(_inline, min_size=1, max_size=4).map(" ".join))
def test_whatever_the_word_order_each_element_keeps_its_parent_and_some_text(pipeline_of, content):
    def reverse(sentence):
        return " ".join(sentence.swapcase().replace("x", "X").replace(".", "").split()[::-1]) + "."

    def elements(text):
        found = parser.fragment_fromstring(text).iter()
        return sorted(
            (each.tag, [up.tag for up in each.iterancestors()], any(map(str.isalnum, each.text_content())))
            for each in found
        )

    source = f"<p>{content}</p>"
    assert elements(pipeline_of(reverse).translate([source], html=[True])[0].text) == elements(source)
