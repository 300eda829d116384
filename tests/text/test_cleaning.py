import html
import logging
import random
import textwrap
import time

import pytest
from feedback import THEMES, counted, remarks
from hypothesis import given
from hypothesis import strategies as st

from rltm_jax.text.cleaning import Cleaning, learn_cleaning
from rltm_jax.text.words import count_words

NOTICE = (
    "The contents of this letter are privileged and meant for {} alone. Should it have reached you "
    "by mistake, kindly tell our office and destroy every copy that you may be holding."
)
LEARNED = learn_cleaning([f"{text}\n{NOTICE.format('you')}" for text in remarks()])[0]
PIECES = [
    "<p>",
    "</b>",
    "<!--",
    "-->",
    "<a x='",
    "&amp;",
    "&#0;",
    "http://",
    "@",
    "www.",
    "\n",
    " ",
]
PIECES += ["From: a\n", "To: b\n", " wrote:\n", "。", "字", "\ud800", ".", NOTICE.format("you")]
messy = st.lists(st.sampled_from(PIECES) | st.text(max_size=6), max_size=12).map("".join)
prose = st.lists(st.text("abcé,", min_size=1, max_size=6), max_size=8).map(
    lambda x: " ".join(["so", *x])
)


def cleaned(texts):
    return list(learn_cleaning(texts)[1])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<DIV class=x title="a > b">Late<BR>again&nbsp;now</DIV><o:p></o:p>', "Late again now"),
        ("<style>p {color: red}</style><!-- note --><script>a<b</script>Late", "Late"),
        ("&lt;p&gt;Fish &amp;amp; chips&lt;/p&gt;", "Fish & chips"),
        ("<review>CO<sub>2</sub></review><td nowrap>rose <a href='x", "CO2 rose"),
        ("[b]Late[/b] and it#39;s cold", "Late and it's cold"),
        ("See https://a.example/x?y=1&z=2, www.b.example or bit.ly/3x.", "See , or ."),
        ("Ask jo.lee+shop@mail.example.org or @help_desk now", "Ask or now"),
        ("From: Jo\nSubject: Re: Tents\nX-Id: 4\n\nOn Monday, Al wrote:\n> Wet", "Tents > Wet"),
        ("请看https://a.example/x这个页面", "请看 这个页面"),
        ("👍👍", ""),
        ("10/10 !!!", ""),
        ("<p>https://a.example</p>", ""),
    ],
)
def test_markup_goes(text, expected):
    assert " ".join(cleaned([text])[0].split()) == expected


@pytest.mark.parametrize(
    "text",
    [
        "if a <b and c> d, use vector<int> or x<3",
        "R&D at AT&T costs 5 @ £3; see node.js or amazon.com",
        "Pros: light\nCons: leaks",
        "[Sleep in the elderly]",
    ],
)
def test_what_only_looks_like_markup_stays(text):
    assert cleaned([text]) == [text]


@given(prose, st.sampled_from(["<p>{}</p>", '<a href="http://a.example/?q=1">{}</a>', "{}<br/>"]))
def test_prose_comes_back_from_html(text, page):
    assert LEARNED.apply([text, page.format(html.escape(text))]) == [text, text]


@given(st.lists(messy, min_size=1, max_size=4))
def test_a_text_is_cleaned_alike_in_any_company_and_never_grows(texts):
    together = LEARNED.apply(texts)
    assert together == [LEARNED.apply([text])[0] for text in texts]
    assert all(len(after) <= len(before) for before, after in zip(texts, together, strict=True))


@given(st.lists(messy, min_size=1, max_size=12))
def test_what_is_stored_repeats_the_training(texts):
    cleaning, first, _ = learn_cleaning(texts * 2)
    assert cleaning.apply(texts * 2) == first


@given(prose, st.integers(20, 90))
def test_a_known_passage_goes_however_it_is_wrapped(text, width):
    notice = textwrap.indent(textwrap.fill(NOTICE.format("you").upper(), width), "> ")
    assert LEARNED.apply([f"{text}.\n{notice}"]) == [f"{text}."]


@pytest.mark.parametrize(
    "dress",
    [
        lambda text, rng: f"{text} {NOTICE.format('you')}",
        lambda text, rng: f"{NOTICE.format('you')}\n\n{text}",
        lambda text, rng: f"Dear team,\n{text}\nWarm wishes\nInes",
        lambda text, rng: f"{text} Typed on my tablet.",
        lambda text, rng: f"{text} © {rng.randrange(1990, 2020)} Quill Books. Rights withheld.",
        lambda text, rng: f"{text}\n[Summary missing]",
        lambda text, rng: f"{text}\n本邮件及其附件含有保密信息，仅限于发送给上面地址中列出的个人。",
    ],
)
@pytest.mark.parametrize("every", [1, 3, 12])
def test_repeated_passages_go_and_nothing_else(dress, every):
    rng, texts = random.Random(0), remarks()
    dressed = [text if i % every else dress(text, rng) for i, text in enumerate(texts)]
    assert cleaned(dressed) == texts


def test_a_passage_with_a_name_filled_in_goes_but_for_the_name():
    names = ["".join(random.Random(i).choices("bcdfgh", k=7)) for i in range(200)]
    texts = [f"{text} {NOTICE.format(name)}" for text, name in zip(remarks(), names, strict=True)]
    assert set(counted(texts).vocabulary) == set(counted(remarks()).vocabulary)


def test_stock_sentences_are_the_content_unless_a_passage_is_far_commoner():
    rng, pool = random.Random(0), remarks(24)
    texts = [" ".join(rng.sample(pool[i % 4 :: 4], 2)) for i in range(200)]
    assert cleaned(texts) == texts
    assert cleaned([f"{text}\n{NOTICE.format('you')}" for text in texts]) == texts


def test_a_sentence_that_many_happen_to_write_stays():
    texts = [
        f"A tent and a stove. {text}" if i % 16 == 0 else text for i, text in enumerate(remarks())
    ]
    assert cleaned(texts) == texts


def test_a_quoted_text_goes_from_the_replies_and_stays_in_the_original():
    original, texts = NOTICE.format("you"), remarks(400)
    replies = [f"{text}\n> {original}" for text in texts[:8]]
    assert cleaned([original, *replies, *texts[8:]]) == [original, *texts]


def test_rows_without_words_get_no_topic_and_the_run_says_so(caplog):
    texts = [*remarks(), *["[Summary missing]"] * 4, "🔥", "<b>My tent</b>", ""]
    with caplog.at_level(logging.INFO, "rltm_jax"):
        corpus = counted(texts)
    assert corpus.is_blank[200:].tolist() == [True] * 5 + [False, True] and corpus.texts == texts
    assert corpus.tally().items() >= {"emptied": 5, "html": 1, "passages": 4}.items()
    assert "HTML from 1" in caplog.text and "5 texts have no word" in caplog.text
    raw = counted(texts, clean=False)
    assert raw.is_blank.sum() == 1 and "summary" in raw.vocabulary


def test_near_copies_are_trained_on_no_more_than_copies():
    rng, others = random.Random(0), [word for theme in THEMES for word in theme]
    post = "Mayor opens giant bridge across northern harbour tonight"
    texts = [f"RT @fan{i}: {post} {' '.join(rng.sample(others, 2))}" for i in range(300)]
    corpus = counted([*remarks(), *texts], max_document_share=1.0)
    assert not corpus.is_spare_copy[:200].any() and not corpus.is_blank.any()
    assert 5 <= (~corpus.is_spare_copy[200:]).sum() <= 50


@pytest.mark.parametrize(
    "unit", ["a", "<", "<a b='", "<!--", "<style ", "&a", "a.", "a-", "\n", "To: a\n"]
)
def test_no_text_takes_quadratic_time(unit):
    preprocessing, text = counted(remarks(40)).preprocessing, unit * (200_000 // len(unit))
    started = time.process_time()
    count_words(Cleaning().apply([text]), preprocessing)
    assert time.process_time() - started < 2
