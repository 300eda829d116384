import csv
import dataclasses
import html
import json
import logging
import random
import re
import textwrap

import pytest
from feedback import THEMES, counted, remarks
from hypothesis import given
from hypothesis import strategies as st

from rltm_jax.migrate.text import read_preprocessing
from rltm_jax.text.cleaning import Cleaning, Removal
from rltm_jax.text.stop_words import of_language
from rltm_jax.text.words import count_words

NOTICE = (
    "The contents of this letter are privileged and meant for {} alone. Should it have reached you "
    "by mistake, kindly tell our office and destroy every copy that you may be holding."
)
STOP = of_language("en")
LEARNED = Cleaning().learn([f"{text}\n{NOTICE.format('you')}" for text in remarks()], STOP)[0]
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
    return list(Cleaning().learn(texts, STOP)[1])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<DIV class=x title="a > b">Late<BR>again&nbsp;now</DIV><o:p></o:p>', "Late again now"),
        ("<style>p {color: red}</style><!-- note --><script>a<b</script>Late", "Late"),
        ("&lt;p&gt;Fish &amp;amp; chips&lt;/p&gt;", "Fish & chips"),
        ("<review>CO<sub>2</sub></review><td nowrap>rose <a href='x", "CO2 rose"),
        ("[b]Late[/b] and it#39;s cold", "Late and it's cold"),
        ("See https://a.example/x?y=1&z=2, www.b.example or bit.ly/3x.", "See , or ."),
        ("RT @jo: Ask jo.lee+shop@mail.example.org now", "Ask now"),
        (
            "<p>Wet<i>land</i>s if x<y or n=4 in a List<int></p>",
            "Wetlands if x<y or n=4 in a List<int>",
        ),
        ("<p>Is <code>&lt;b&gt;x&lt;/b&gt;</code> bold?</p>", "Is <b>x</b> bold?"),
        ("<div>" * 400 + "Deep</div> down", "Deep down"),
        ("Open www.shop.example.Nothing loads", "Open .Nothing loads"),
        ("Paid on XX/XX/2021 to XXXX XXXX twice", "Paid on to twice"),
        (
            "The tent is water-\nproof, pre-\nand post-\nWar",
            "The tent is waterproof, pre- and post- War",
        ),
        ("It’s a café 👍".encode().decode("cp1252", "ignore")[:-4], "It’s a café"),
        ("Fine.\nOn 3 May 2021 at 9:15, Al Roy <al@x.org> wrote:\nWet", "Fine. Wet"),
        (
            "See\nFrom: Al\nSent: Monday\nSubject: FW: Tents\nPitch-size: large",
            "See Tents Pitch-size: large",
        ),
        ("Subject: Re: Tents\nFrom: jo@x.org\nX-Id: 4\n\nOn Monday, Al wrote:\n> Wet", "Tents Wet"),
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
        "Why does an <input> in a <form> or a <br> in a <td> vanish?",
        "ph<limit at t=5 killed the ferns",
        "@Inject fails, and 2mg@bedtime helps",
        "vb.net/winforms and Booking.com/Expedia",
        "On 3 May I asked jo about the leak and she wrote:\n> no",
        "Date: 9 June\nSubject: Check-up\nTo-do: blood test",
        "From: paper forms\nTo: tablets\nSubject: our move",
        "Add one aliquot; stir &copy=1 &notes; a[i] = b[/2]",
        "Labels\n" + "tent,stove,lantern-2,rope,hammock,compass,kettle,rucksack,violin,cello",
    ],
)
def test_what_only_looks_like_markup_stays(text):
    assert cleaned([text]) == [text]


SIGNS = [
    *"<>&@#;:/=.-_*[]()\"'\n",
    " < ",
    "<=",
    "->",
    "&&",
    "</",
    "<b ",
    "<p> or ",
    " wrote:\n",
    " x=1 ",
]
ADDRESSES = [" jo@x.org ", " https://x.org/a?b=1 ", " www.x.org. ", " (al@x.org), "]


def test_sentences_with_signs_code_and_addresses_keep_their_words():
    rng, words = random.Random(0), [word for theme in THEMES for word in theme]
    gaps = [*SIGNS, *(f" {sign}" for sign in SIGNS), *ADDRESSES, *[" "] * 20]
    said = [[rng.choice(words) for _ in range(rng.randrange(2, 9))] for _ in range(2000)]
    texts = [" ".join(f"{word}{rng.choice(gaps)}{word}" for word in some) for some in said]
    for text, some, after in zip(texts, said, Cleaning().apply(texts), strict=True):
        kept = [word for word in re.findall("[a-z]+", after) if word in words]
        assert kept == [word for word in some for _ in range(2)], text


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
    cleaning, first, _ = Cleaning().learn(texts * 2, STOP)
    assert cleaning.apply(texts * 2) == first


@given(prose, st.integers(20, 90))
def test_a_known_notice_goes_however_it_is_wrapped(text, width):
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
@pytest.mark.parametrize("every", [1, 3, 13])
def test_repeated_wording_goes_and_nothing_else(dress, every):
    rng, texts = random.Random(0), remarks()
    dressed = [text if i % every else dress(text, rng) for i, text in enumerate(texts)]
    assert cleaned(dressed) == texts


def test_a_notice_with_a_name_filled_in_goes_but_for_the_name():
    names = ["".join(random.Random(i).choices("bcdfgh", k=7)) for i in range(200)]
    texts = [f"{text} {NOTICE.format(name)}" for text, name in zip(remarks(), names, strict=True)]
    left = set(counted(texts).vocabulary) - set(counted(remarks()).vocabulary)
    assert left <= {"letter", "meant", "alone", "contents", "privileged"}  # these stand beside it


def test_stock_sentences_are_the_content_unless_a_notice_is_far_commoner():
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


PLEAS = [
    f"{a} {b} {c}."
    for a in ("Kindly", "Somebody", "Urgently")
    for b in ("investigate", "respond", "escalate")
    for c in ("today", "tonight", "tomorrow")
]
ERROR = "Fatal fault in the booking engine because the remote ledger refused every pending request"


@pytest.mark.parametrize(
    "said",
    [
        [f"The heater rattles. {plea}" for plea in PLEAS] + ["The heater rattles."] * 4,
        [f"{plea} The heater rattles." for plea in PLEAS],
        [f"{ERROR}. {plea}" for plea in PLEAS],  # passed on with a few words added
        [f"{text}\n{ERROR}" for text in remarks(60, seed=1)[::4]],  # all on one subject
        [f'{text} It says: "{ERROR}"' for text in remarks(20, seed=1)],
        [f"{x[:-1]} gave {ERROR} on {x.lower()}" for x in remarks(20, seed=1)],
    ],
)
def test_what_many_texts_say_is_no_boilerplate_even_beside_a_footer(said):
    texts = [*remarks(), *said]
    assert cleaned(texts) == texts
    assert (
        cleaned([f"{x}\n\n{NOTICE.format('you')}" if i % 3 else x for i, x in enumerate(texts)])
        == texts
    )


def test_boilerplate_empties_no_text_and_a_placeholder_only_itself():
    texts = [*(f"{text}\n{NOTICE.format('you')}" for text in remarks()), *["[removed]"] * 3]
    alone = [NOTICE.format("you"), "Removed.", "[removed]"]
    assert Cleaning().learn(texts, STOP)[0].apply(alone) == [*alone[:2], ""]


def test_a_corpus_lists_what_was_removed_most_often():
    texts = [
        f"{text}\n{NOTICE.format('you')}" if i % 4 == i // 4 % 4 else text
        for i, text in enumerate(remarks())
    ]
    texts[:3] = [f"{text} https://x.org/a" for text in remarks(3)]
    notice, address = counted(texts).removed
    assert (notice.kind, notice.texts) == ("boilerplate", 49) and len(notice.example) <= 100
    assert NOTICE.format("you").startswith(notice.example.rstrip("…"))
    assert address == Removal("URLs or addresses", "https://x.org/a", 3)


@pytest.mark.parametrize("rules", [2, 3])
def test_a_new_files_boilerplate_goes_beside_the_old(rules):
    old = counted([f"{text} Typed on my tablet." for text in remarks()], text_rules=rules)
    texts = remarks(seed=1)
    new = [f"{text}\n{NOTICE.format('you')}" if i % 3 else text for i, text in enumerate(texts)]
    both = old.preprocessing.with_boilerplate_of(new)
    assert old.preprocessing.cleaned(new) == new and both.cleaned(new) == texts
    assert both.cleaned([*old.texts, NOTICE.format("you")]) == [*remarks(), NOTICE.format("you")]


def test_masks_are_reported_apart_from_addresses():
    texts = remarks()
    texts[:4] = [f"{text} Paid on XX/XX/2021 to XXXX" for text in texts[:4]]
    texts[3:5] = [f"{text} at jo@x.org" for text in texts[3:5]]
    texts[5] += " XXXX@x.org"
    corpus = counted(texts)
    assert corpus.tally().items() >= {"masks": 4, "addresses": 3}.items()
    assert corpus.removed == [
        Removal("masks such as XXXX", "XX/XX/2021 XXXX", 4),
        Removal("URLs or addresses", "jo@x.org", 3),
    ]


@pytest.mark.parametrize("written_by", [2, 3])
def test_a_model_with_the_rules_of_format_2_cleans_and_splits_as_it_did(written_by):
    texts = [f"The heater rattles. {plea}" for plea in PLEAS] + remarks()
    stored = dataclasses.asdict(counted(texts, text_rules=2, language="fr").preprocessing)
    stored["cleaning"] = dict(
        zip(("passages", "widespread"), stored["cleaning"].values(), strict=True)
    )
    del stored["rare_terms"]
    if written_by == 2:
        del stored["rules"]
    else:
        stored["cleaning"]["rules"] = 2
    first = read_preprocessing(json.loads(json.dumps(stored)))
    saved_again = read_preprocessing(json.loads(json.dumps(dataclasses.asdict(first))))
    new = ["The heater rattles.", "a<b for n=4 gave", "@Inject XXXX aujourd'hui wet-\nland"]
    for old in (first, saved_again):
        assert old.cleaned(new) == ["", "a", "XXXX aujourd'hui wet-\nland"]
        assert count_words(old.cleaned(new)[2:], old)[1] == ["xxxx", "aujourd", "wet", "land"]


def test_the_shared_inputs_keep_what_people_wrote(shared_data):
    folder = next(shared_data.with_name("inputs").rglob("keep.jsonl")).parent
    rows = list(map(json.loads, (folder / "keep.jsonl").read_text().splitlines()))
    for row, text in zip(rows, Cleaning().apply([row["text"] for row in rows]), strict=True):
        assert set(row["keeps"]) <= set(re.findall(r"\w+", text.lower())), row

    def texts_of(name):
        with (folder / f"{name}.csv").open(encoding="utf-8") as file:
            return [row["text"].strip() for row in csv.DictReader(file)]

    assert cleaned(texts_of("app_crashes")) == texts_of("app_crashes")
    updated = counted(texts_of("january")).preprocessing.with_boilerplate_of(texts_of("new_footer"))
    assert "addressee" not in " ".join(updated.cleaned(texts_of("new_footer")))


def test_rows_without_words_get_no_topic_and_the_run_says_so(caplog):
    texts = [*remarks(), *["[Summary missing]"] * 4, "🔥", "<b>My tent</b>", ""]
    with caplog.at_level(logging.INFO, "rltm_jax"):
        corpus = counted(texts)
    assert corpus.is_blank[200:].tolist() == [True] * 5 + [False, True] and corpus.texts == texts
    assert corpus.tally().items() >= {"emptied": 5, "html": 1, "boilerplate": 4}.items()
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
