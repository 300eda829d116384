"""The readers of the paper's corpora, on small files made in their published layouts."""

import functools
import io
import json
import tarfile
import zipfile

import numpy as np
import pytest

from rltm_jax import InputError, load_config, make_corpus
from rltm_jax.disk import spool
from rltm_jax.sweeps.datasets import DATASETS, read_dataset
from rltm_jax.sweeps.grid import expand
from rltm_jax.sweeps.plan import counting


def tar(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


ARTICLE = b"""<?xml version="1.0"?><!DOCTYPE nitf SYSTEM "nitf-3-3.dtd"><nitf><body><body.content>
<block class="lead_paragraph"><p>One.</p></block>
<block class="full_text"><p>One.</p><p>Two &amp; three.</p></block></body.content></body></nitf>"""
WIKI = b" \n = Cats = \n \n A <unk> well @-@ fed cat . \n \n = = Diet = = \n \n Fish . \n"
PACKED = {
    "20newsgroups": (
        {"20news-bydate-test/sci.med/2": b"later", "20news-bydate-train/sci.med/1": b"caf\xe9"},
        ["café", "later"],
        ["train", "test"],
    ),
    "imdb": (
        {
            "aclImdb/test/pos/1_9.txt": b"good",
            "aclImdb/train/neg/0_2.txt": b"bad<br />film",
            "aclImdb/train/unsup/0_0.txt": b"unlabelled",
        },
        ["bad film", "good"],
        ["train", "test"],
    ),
    "nytimes": (
        {"nyt_corpus/data/1987/01.tgz": tar({"01/01/0000001.xml": ARTICLE})},
        ["One.\nTwo & three."],
        ["train"],
    ),
    "wikitext103": (
        {
            "wikitext-103/wiki.train.tokens": WIKI + b" \n = Dogs = \n \n Bark . \n",
            "wikitext-103/wiki.valid.tokens": WIKI,
            "wikitext-103/wiki.test.tokens": b" \n = Owls = \n \n Hoot . \n",
        },
        [
            "= Cats = \n \n A  well-fed cat . \n \n = = Diet = = \n \n Fish .",
            "= Dogs = \n \n Bark .",
            "= Owls = \n \n Hoot .",
        ],
        ["train", "train", "test"],
    ),
}


@pytest.mark.parametrize("name", PACKED)
@pytest.mark.parametrize("unpacked", [False, True])
def test_archives_packed_or_not(name, unpacked, tmp_path):
    members, texts, split = PACKED[name]
    archive = DATASETS[name].files[0]
    pack = zipped if archive.endswith(".zip") else tar
    for path, content in (members if unpacked else {archive: pack(members)}).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(content)
    assert read_dataset(tmp_path, name, "encoder")[:2] == (texts, split)


def test_a_large_archive_lies_on_disk_in_the_order_of_its_names(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", 200)
    texts = [f"Article {i} " + "é" * 80 for i in range(6)]
    month = {
        f"01/01/000000{i}.xml": ARTICLE.replace(b"Two &amp; three.", texts[i].encode())
        for i in (4, 0, 5, 2, 1, 3)
    }
    packed = tar({"nyt_corpus/data/1987/01.tgz": tar(month)})
    (tmp_path / DATASETS["nytimes"].files[0]).write_bytes(packed)
    read = read_dataset(tmp_path, "nytimes", "encoder").texts
    assert isinstance(read, spool.Cells) and list(read) == [f"One.\n{text}" for text in texts]


def test_a_cut_archive_is_named(tmp_path):
    (tmp_path / "aclImdb_v1.tar.gz").write_bytes(tar(PACKED["imdb"][0])[:60])
    with pytest.raises(InputError, match=r"aclImdb_v1.tar.gz is damaged"):
        read_dataset(tmp_path, "imdb", "encoder")


@pytest.mark.parametrize("name", ["wiki20k", "stackoverflow", "googlenews", "tweets"])
def test_a_document_a_line(name, tmp_path):
    (tmp_path / DATASETS[name].files[0]).write_text("first one\r\nsecond\r\n")
    assert read_dataset(tmp_path, name, "encoder").texts == ["first one", "second"]


def corpus_of(config, folder, **settings):
    point = expand(load_config(config), settings)[0]
    return counting(functools.partial(read_dataset, folder))(point.config)


@pytest.mark.parametrize("name", ["snippets", "20newsgroups_bntm", "w2e_title", "w2e_content"])
def test_doan_and_hoangs_bags_are_counted_and_their_sentences_embedded(
    name, tmp_path, tiny_encoder
):
    records = [
        {"sentences": ["the cats", "sat down"], "bow": bow} for bow in ("cat sit", "cat", "")
    ]
    (tmp_path / DATASETS[name].files[0]).write_text("\n".join(map(json.dumps, records)))
    corpus = corpus_of("bntm", tmp_path, corpus=name, n_topics=2, encoder=tiny_encoder)
    assert corpus.counted.vocabulary == ["cat", "sit"]
    sentences = make_corpus(["the cats sat down"] * 3, corpus.config)
    np.testing.assert_allclose(corpus.embedded.embeddings, sentences.embeddings, atol=1e-5)


@pytest.mark.parametrize(("name", "size"), [("googlenews", 8099), ("tweets", 5097)])
def test_real_vocabularies_have_the_papers_size(name, size, shared_data):
    corpus = corpus_of("ptht", shared_data, corpus=name, vocab_size=99_999)
    assert len(corpus.counted.vocabulary) == size
