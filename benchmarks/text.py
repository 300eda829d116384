"""Cleaning and counting 20 Newsgroups under both `text_rules`, and time on awkward texts.

An awkward text is one piece over and over. Twice the length should take twice the time.
"""

import functools

from common import parser, print_table, seconds

from rltm_jax import load_config
from rltm_jax.corpus import count_corpus
from rltm_jax.readers.records import as_texts, read_records
from rltm_jax.text.words import Preprocessing, count_terms

PIECES = ("a", "<", "<a b='", "<div>a</b>", "<!--", "&a", "a.", "a-\n", "From: a\n", "On A ")
PIECES += ("a@b.cc ", "\u0301\u0316", "Ã©")


def clean_and_count(texts: list[str], preprocessing: Preprocessing, vocabulary: list[str]) -> None:
    count_terms(preprocessing.cleaned(as_texts(texts)), preprocessing, vocabulary)


def main() -> None:
    data_dir = parser(__doc__).parse_args().data_dir
    texts, rows = read_records(data_dir / "20newsgroups.jsonl.gz").texts, []
    for rules in (2, 3):
        learn = functools.partial(count_corpus, texts, load_config(n_topics=20, text_rules=rules))
        corpus = learn()
        fitted = corpus.preprocessing, corpus.vocabulary
        apply = functools.partial(clean_and_count, texts, *fitted)
        rows.append([rules, f"{seconds(learn):.2f}", f"{min(map(seconds, [apply] * 3)):.2f}"])
    print_table(["text_rules", "learning, s", "new texts, s"], rows)

    rows = []
    for piece in PIECES:
        long = (["</a><a>" + piece * (n // len(piece))] for n in (200_000, 400_000))
        once, twice = (seconds(functools.partial(clean_and_count, x, *fitted)) for x in long)
        rows.append([ascii(piece), f"{once:.2f}", f"{twice / once:.1f}"])
    print_table(["piece", "200,000 characters, s", "twice as many, ratio"], rows)


if __name__ == "__main__":
    main()
