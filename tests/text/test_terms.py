import dataclasses
import json
import random
import re
import runpy
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from feedback import counted, remarks, terms_by_row

from rltm_jax import InputError, load_config
from rltm_jax.corpus import count_corpus, encoder_of, preprocessing_of
from rltm_jax.migrate.text import read_preprocessing
from rltm_jax.readers.unicode_forms import normalize
from rltm_jax.text import languages, stop_words
from rltm_jax.text.inflections import shown_forms
from rltm_jax.text.language_check import choose_language
from rltm_jax.text.words import TokenizedTexts, count_terms, count_words


def learn_words(texts, preprocessing, **what):
    learned = TokenizedTexts(texts, preprocessing).learn(**what)
    return count_words(texts, learned)


def terms_of(text, **settings):
    preprocessing = preprocessing_of(load_config(**settings))
    return learn_words([text], preprocessing, inflections=True, phrases=True)[1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("AI, 5G, C++ and C#; H1N1 or COVID-19 (UK), CO₂", "ai 5g c++ c# h1n1 covid-19 uk co2"),
        ("R&D on Node.js, Wi-Fi and long-term X-rays", "r&d node.js wi-fi long term x-rays"),
        ("Tell us if the U.S. and the WHO like it, or the IT desk", "tell US WHO like IT desk"),
        ("I LOVE IT, said John F. Doe of vitamin D in R.", "love said john doe vitamin d r"),
        ("We can’t, shouldn't; the driver's 3rd at 10am in 2024, e.g. 1+1", "driver"),
    ],
)
def test_terms_are_as_people_write_them(text, expected):
    assert terms_of(text) == expected.split()


@pytest.mark.parametrize(
    ("language", "families"),
    [
        ("en", "scans scan scanned scanning|scanner scanners|city cities|box boxes|child children"),
        ("en", "hope hoped hoping|hop hopped|new|news|universe|university|e-mail email emails"),
        ("es", "casa casas|caso casos|factura facturas|ciudad ciudades"),
        ("de", "rechnung rechnungen|haus häuser"),
        ("ru", "доставка доставки доставку|цена цены"),
        ("pl", "dostawa dostawy dostawie"),
        ("tr", "kitap kitaplar kitabı|fatura faturası faturalar|sınır|sinir|internet ınternet"),
        ("ko", "학교 학교가 학교에서 학교는|고양이 고양이가 고양이를|사과|회의"),
    ],
)
def test_a_words_inflections_are_one_in_the_commonest_form(language, families):
    families = [family.split() for family in families.split("|")]
    totals = {word: 9 if word == family[0] else 2 for family in families for word in family}
    expected = {word: family[0] for family in families for word in family[1:]}
    assert shown_forms(totals, language) == expected


def test_korean_nouns_lose_their_particles_and_turkish_has_its_own_case():
    assert terms_of("가격이 가격은 가격도 품질을", language="ko") == ["가격", "품질"]
    assert terms_of("IRMAK Irmak ırmak İZMİR'de izmir AI", language="tr") == [
        "ırmak",
        "izmir",
        "ai",
    ]


def with_phrases():
    rng = random.Random(0)
    names = ("Hong Kong", "solar panels", "a solar panel", "Bay of Biscay", "check-in", "check in")
    frames = ("{} is there.", "It was about {}.", "Not {} again.", "Those and {} too.")
    return [f"{text} {rng.choice(frames).format(rng.choice(names))}" for text in remarks()]


def test_phrases_are_terms_and_their_words_are_not():
    vocabulary = set(counted(with_phrases(), clean=False).vocabulary)
    added = vocabulary - set(counted(remarks()).vocabulary)
    assert added - {"solar panel", "solar panels"} == {"hong kong", "bay of biscay", "check-in"}
    assert len(added) == 4


def test_a_phrase_does_not_cross_punctuation_or_texts():
    corpus = counted(with_phrases(), clean=False)
    texts = ["Hong, Kong", "hong", "kong", "HONG KONG", "Hong-Kong"]
    counts, _ = count_words(texts, corpus.preprocessing, ["hong kong"])
    assert counts.toarray().ravel().tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("seed", range(8))
def test_a_stored_preprocessing_cleans_and_counts_the_training_texts_as_the_fit_did(
    seed, monkeypatch
):
    rng = random.Random(seed)
    more = [
        "tents",
        "roped",
        "e-mail",
        "emails",
        "<b>é</b>",
        "US",
        "jo@x.org",
        "ferry's",
        "\nYours",
    ]
    more += [f"{a}{b}{ending}" for a in "bcd" for b in ("arn", "olt") for ending in ("", "s", "ed")]
    texts = [" ".join([text, *rng.sample(more, rng.randrange(4))]) for text in with_phrases()] + [
        ""
    ]
    corpus = counted(
        texts,
        extra_stop_words=rng.sample(["violins", "the rope", "e-mail", "solar"], 2),
        vocab_size=rng.choice([12, 30, 500]),
        tokens=rng.choice(["terms", "terms", "letters"]),
        text_rules=2 + seed % 2,
    )
    again = read_preprocessing(json.loads(json.dumps(dataclasses.asdict(corpus.preprocessing))))
    monkeypatch.setattr("rltm_jax.text.blocks.BLOCK_TEXTS", 11)
    assert again == corpus.preprocessing and again.cleaned(texts) == corpus.cleaned
    counts, n_terms = count_terms(corpus.cleaned, again, corpus.vocabulary)
    np.testing.assert_array_equal(counts.toarray(), corpus.counts.toarray())
    np.testing.assert_array_equal(n_terms, corpus.n_terms)
    every, terms = count_words(corpus.cleaned, again)
    np.testing.assert_array_equal(n_terms, np.count_nonzero(every.toarray(), axis=1))
    # Nothing that the stored forms leave out would have changed a count.
    fresh = dataclasses.replace(again, forms={}, phrases={})
    every, terms = learn_words(corpus.cleaned, fresh, inflections=True, phrases=True)
    columns = list(map(terms.index, corpus.vocabulary))
    np.testing.assert_array_equal(every.toarray()[:, columns], counts.toarray())


def test_terms_are_split_as_regular_expressions_split_them():
    rng = random.Random(0)
    pieces = ["a", "I", "R", "US", "WHO", "e", "up", "top", "mail", "Doe", "js", "19", "élan", "ёж"]
    pieces += ["hippopotamus", "hippopotamuses", *"-.'&+#,(\n", *[" "] * 8]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(12))) for _ in range(3000)]
    # The expressions of rules 2 let a capital before one of these signs spoil what follows.
    texts = [text for text in texts if not re.search(r"[A-Z]\.(?:js|[A-Z])|[-'&+#]\(?[A-Z]", text)]
    today = preprocessing_of(load_config(stop_words="none", min_word_length=1))
    counts, terms = count_words(texts, today)
    earlier = preprocessing_of(load_config(stop_words="none", min_word_length=1, text_rules=2))
    expected, old_terms = count_words(texts, earlier)
    assert terms == old_terms and (counts != expected).nnz == 0


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("de", "Fahrer:innen, Fahrer*in, Fahrer_innen, Fahrer(innen), FahrerInnen", "fahrer"),
        ("fr", "Quelqu'un d'aujourd’hui, lorsqu'elle l'aide, ami·e·s", "aujourd'hui aide amis"),
        ("it", "quest'anno dell'acqua", "anno acqua"),
        ("ar", "البيت والبيت بالبيت للبيت البَيْت فِي وَمِنْ", "البيت"),
    ],
)
def test_pieces_of_words_are_no_terms(language, text, expected):
    assert terms_of(text, language=language) == expected.split()


@pytest.mark.parametrize("form", ["NFC", "NFKC", "NFKD"])
def test_long_runs_of_marks_are_normalised_as_python_does_it(form):
    rng, marks = random.Random(0), "\u0301\u0316\u0323\u0344\u05b0\u0f73\uff9e\u0903😀"
    for _ in range(30):
        text = "".join(rng.choice("aéか한") + "".join(rng.choices(marks, k=50)) for _ in range(2))
        assert normalize(form, text) == unicodedata.normalize(form, text)


@pytest.mark.parametrize("tokens", ["terms", "letters"])
def test_every_extra_stop_entry_works(tokens, tmp_path):
    path = tmp_path / "more.txt"
    path.write_text('\ufeff# ours\r\nTent, H5N1; C#\r\n"fine print"\nterms of use # legal\nb-52\n')
    text = "The tents, h5n1, C#, Fine Print, terms of use and B-52 of ours: legal use, fine day"
    preprocessing = preprocessing_of(load_config(extra_stop_words=path, tokens=tokens))
    counts, terms = learn_words([text], preprocessing, inflections=True, phrases=False)
    assert sorted(terms) == ["day", "fine", "legal", "use"] and counts.sum() == 4


def test_extra_stop_words_add_to_the_list_and_a_missing_file_is_named():
    rows = terms_by_row(counted(remarks(), extra_stop_words={"tent"}))
    assert rows == [row - {"tent"} for row in terms_by_row(counted(remarks()))]
    with pytest.raises(InputError, match=r"absent\.txt"):
        counted(remarks(), extra_stop_words="absent.txt")


@pytest.mark.parametrize("name", ["German", "german", "de", "de-AT"])
def test_stop_words_may_name_a_language(name):
    assert terms_of("und the Haus", stop_words=name) == ["the", "haus"]


NOUNS = {
    "es": "trabajo empleo estado tiempo horas país verdad",
    "de": "zeit jahr mensch recht tag weg",
    "fr": "état été valeur personne",
    "it": "lavoro governo casa tempo città",
    "pt": "trabalho sistema tempo estado",
    "ru": "время человек работа жизнь",
    "cs": "den design email zprávy",
    "id": "ibu masalah waktu",
    "ko": "시간 아이",
    "hi": "घर",
    "vi": "nhà người",
}


def test_the_shipped_lists_are_made_from_their_sources():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "make_stop_lists.py"))
    shipped = {path: path.read_text("utf-8") for path in script["FOLDER"].glob("*.txt")}
    assert script["make_lists"]() == shipped


def test_every_language_has_a_list_and_none_drops_these_nouns():
    assert all(len(stop_words.of_language(code)) > 50 for code in languages.NAMES)
    for code, nouns in NOUNS.items():
        assert set(nouns.split()).isdisjoint(stop_words.of_language(code))
    assert "trabajo" in preprocessing_of(load_config("paper", language="es")).stop_words


ENGLISH = "The lamp was broken when it came, and nobody has answered my letters."
SPANISH = "La lámpara llegó rota y nadie ha contestado a mis cartas."
KOREAN = "전등이 깨진 채로 왔고 아무도 답이 없어요."


@pytest.mark.parametrize(
    ("texts", "language", "advice"),
    [
        ([ENGLISH] * 40 + [SPANISH] * 8, "en", "language='en,es'"),
        ([ENGLISH] * 8 + [SPANISH] * 40, "es", "language='en,es'"),
        ([ENGLISH, KOREAN] * 20, "en", "language='en,ko'"),
        ([SPANISH] * 20, "en", "language='es'"),
        ([ENGLISH] * 20, "ko", "language='en'"),
        ([ENGLISH] * 200 + [SPANISH] * 5, "en", None),
        ([ENGLISH, SPANISH] * 20, "en,es", None),
        ([ENGLISH, KOREAN] * 20, "ko", None),
    ],
)
def test_a_plain_mix_of_languages_gets_a_warning(texts, language, advice, caplog):
    choose_language(texts, language)
    assert advice in caplog.text if advice else not caplog.text


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        ([SPANISH] * 20, "es"),
        ([SPANISH.upper()] * 20, "es"),
        ([ENGLISH] * 40 + [SPANISH] * 8, "en,es"),
        ([ENGLISH] * 200 + [SPANISH] * 5, "en"),
        (["lamp", "de facto standard", "la la land"] * 20, "en"),
    ],
)
def test_the_language_is_taken_from_the_texts_and_named(texts, language, caplog):
    caplog.set_level("INFO", "rltm_jax")
    corpus = count_corpus([f"{text} {n}" for n, text in enumerate(texts)], load_config(clean=False))
    assert corpus.preprocessing.language == language
    assert (corpus.encoder == languages.ENGLISH_ENCODER) == (language == "en")
    assert ("Spanish" in caplog.text) == (language != "en")


def test_two_languages_take_both_lists_and_the_multilingual_encoder():
    config = load_config(language="Spanish, en")
    assert config.language == "en,es" and encoder_of(config) == languages.MULTILINGUAL_ENCODER
    assert terms_of("the lamp y una lámpara", language="en,es") == ["lamp", "lámpara"]
