import dataclasses
import re
import sys
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from rltm_jax import InputError, load_config, make_corpus
from rltm_jax.corpus import preprocessing_of
from rltm_jax.readers.formats import read_table
from rltm_jax.text import languages, stop_words
from rltm_jax.text.language_check import choose_language
from rltm_jax.text.words import count_words

DEFAULT = preprocessing_of(load_config())


def words_of(text, config="default", **settings):
    return count_words([text], preprocessing_of(load_config(config, **settings)))[1]


def test_the_papers_preprocessing():
    text = "The CAFÉS weren't open; go to ftp2mail_server, running"
    assert words_of(text, "paper") == ["cafes", "open", "ftp", "mail", "server", "running"]
    assert words_of("running runs cafés", "paper", stem=True) == ["run", "cafe"]


def test_20_newsgroups_counts_as_in_the_paper(shared_data):
    expected = (shared_data / "stopwords_nltk_english_179.txt").read_text().split()
    assert sorted(stop_words.of_language("en", "iso")) == sorted(expected)
    corpus = make_corpus(read_table(shared_data / "20newsgroups.jsonl.gz")["text"], "prodlda")
    assert corpus.counts.sum() / 18_846 == pytest.approx(96.5, abs=0.05)


@given(st.lists(st.text("abAB 1_-'\n", max_size=40), min_size=1, max_size=5))
def test_counts_match_scikit_learn(texts):
    texts = [*texts, "aaa"]
    counts, words = count_words(texts, preprocessing_of(load_config("paper")))
    theirs = CountVectorizer(token_pattern="[a-z]{3,}")
    expected = theirs.fit_transform(texts).toarray()
    np.testing.assert_array_equal(counts.toarray()[:, np.argsort(words)], expected)


@given(
    st.text(st.characters(codec="ascii"), max_size=40), st.sampled_from(["letters", "alphanumeric"])
)
def test_tokens_are_nltks_with_and_without_the_ascii_shortcut(text, tokens):
    from nltk.tokenize import regexp_tokenize

    space = dataclasses.replace(DEFAULT, tokens=tokens).spacer()
    expected = regexp_tokenize(text.lower(), "[a-z]+" if tokens == "letters" else "[a-z0-9_]+")
    assert space(text).split() == expected
    assert space(text + " é").split() == [*expected, "é"]


@pytest.mark.parametrize(
    "word", ["हिन्दी", "مَكْتَبَة", "می\u200cخواهم", "ꦲꦏ꧀ꦱꦫ", "\U00011103\U00011128\U0001110c"]
)
def test_marks_and_non_joiners_stay_inside_a_word(word):
    assert DEFAULT.spacer()(f"({word}, {word}.)").split() == [DEFAULT.fold(word)] * 2


def test_counts_do_not_depend_on_the_blocks(toy, monkeypatch):
    whole, words = count_words(toy.texts, DEFAULT)
    monkeypatch.setattr("rltm_jax.text.blocks.BLOCK_TEXTS", 3)
    parts, same_words = count_words(toy.texts, DEFAULT)
    assert words == same_words and (whole != parts).nnz == 0 and parts.has_canonical_format


@given(st.text(max_size=40))
def test_words_do_not_depend_on_the_unicode_form_and_hold_no_space_or_control(text):
    words = count_words([text], DEFAULT)[1]
    assert words == count_words([unicodedata.normalize("NFD", text)], DEFAULT)[1]
    assert not re.search(r"[\s\x00-\x1f\x7f-\x9f]", "".join(words))


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "❤️love the de\u00adlivery", ["love", "delivery"]),
        ("fr", "Les élèves et l'école", ["élèves", "école"]),
        ("Russian", "Это быстрая доставка", ["быстрая", "доставка"]),
        ("hi", "यह किताब विद्यालय में है", ["किताब", "विद्यालय"]),
        ("ar", "ذهب الطالب إلى المدرسة", ["الطالب", "المدرسة"]),
        ("zh", "我们的经济政策和足球比赛", ["足球比赛"]),
        ("ja", "私は東京で野球の試合を見ました", ["東京", "野球", "試合"]),
    ],
)
def test_real_words_in_other_languages(language, text, expected):
    found = words_of(text, language=language)
    assert set(expected) <= set(found) and not set(found) & {"les", "это", "में", "إلى", "我们"}


def test_text_without_spaces_names_the_flag_and_the_extra(monkeypatch):
    texts = ["我们的经济政策和足球比赛"] * 30
    with pytest.raises(InputError, match="language='zh'"):
        make_corpus(texts, {"language": "en"})
    languages.word_breaker.cache_clear()
    monkeypatch.setitem(sys.modules, "jieba", None)
    with pytest.raises(InputError, match=r"pip install '\.\[zh\]'"):
        make_corpus(texts)


def test_another_language_gets_a_warning(caplog, toy):
    choose_language(toy.texts + ["The parcel was late and nobody called."] * 9, "en")
    assert not caplog.text
    choose_language(["Das Paket kam zu spät, und niemand hat uns angerufen."] * 9, "en")
    assert "language='de'" in caplog.text


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["alpha beta"] * 5, "5 documents.*20 topics"),
        (["the and those"] * 30, "stop word"),
        (["b c"] * 30, "min_word_length=2"),
        (["123 !!"] * 30, "digits"),
        ([f"word{chr(97 + i)}" for i in range(25)], "25 are in fewer than min_documents=2"),
        (["same old, old thing"] * 30, "2 are in more than max_document_share"),
        (["none", "N/A"] * 15, "0 documents besides the non-answers"),
        ("one string", "one string"),
    ],
)
def test_a_refusal_names_its_cause(texts, cause):
    with pytest.raises(InputError, match=cause):
        make_corpus(texts, {"n_topics": 20, "min_documents": 2, "max_document_share": 0.5})
