import dataclasses
import json
import random

import numpy as np
import pytest
from feedback import counted, remarks, terms_by_row
from hypothesis import given
from hypothesis import strategies as st

from rltm_jax import InputError, load_config
from rltm_jax.corpus import encoder_of, preprocessing_of
from rltm_jax.text import languages, stop_words
from rltm_jax.text.inflections import shown_forms
from rltm_jax.text.language_check import check_language
from rltm_jax.text.words import Preprocessing, count_words, learn_words


def terms_of(text, **settings):
    preprocessing = preprocessing_of(load_config(**settings))
    return learn_words([text], preprocessing, inflections=True, phrases=True)[2]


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


@given(st.lists(st.sampled_from([*with_phrases()[:9], "tents", "<p>", "", "é"]), max_size=9))
def test_a_stored_preprocessing_counts_the_training_texts_as_before(extra):
    texts = [*with_phrases()[:60], *extra]
    corpus = counted(texts, extra_stop_words=["violins", "the rope"])
    stored = json.loads(json.dumps(dataclasses.asdict(corpus.preprocessing)))
    again = Preprocessing.from_stored(stored)
    counts, _ = count_words(again.cleaned(texts), again, corpus.vocabulary)
    assert again == corpus.preprocessing
    np.testing.assert_array_equal(counts.toarray(), corpus.counts.toarray())


@pytest.mark.parametrize("tokens", ["terms", "letters"])
def test_every_extra_stop_entry_works(tokens, tmp_path):
    path = tmp_path / "more.txt"
    path.write_text('\ufeff# ours\r\nTent, H5N1; C#\r\n"fine print"\nterms of use # legal\nb-52\n')
    text = "The tents, h5n1, C#, Fine Print, terms of use and B-52 of ours: legal use, fine day"
    preprocessing = preprocessing_of(load_config(extra_stop_words=path, tokens=tokens))
    _, counts, terms = learn_words([text], preprocessing, inflections=True, phrases=False)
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
    check_language(texts, language)
    assert advice in caplog.text if advice else not caplog.text


def test_two_languages_take_both_lists_and_the_multilingual_encoder():
    config = load_config(language="Spanish, en")
    assert config.language == "en,es" and encoder_of(config) == languages.MULTILINGUAL_ENCODER
    assert terms_of("the lamp y una lámpara", language="en,es") == ["lamp", "lámpara"]
