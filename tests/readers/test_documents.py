"""Files that are no plain tables: transcripts, articles, Word, HTML, SPSS and folders."""

import io
import json
import re
import sys
import textwrap
import zipfile
from pathlib import PurePosixPath, PureWindowsPath

import docx
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from reading import read_records, saved

from rltm_jax import InputError
from rltm_jax.readers.dates import parse_times
from rltm_jax.readers.document_files import read_documents
from rltm_jax.readers.folders import path_order
from rltm_jax.readers.formats import read_table

TEXTS = [
    "The lift in the café was broken all week, and 50% of us took the stairs.",
    "Nobody answered my letters & calls. My advice is this: do not wait.",
    "Rooms are too cold.",
] * 4
WHO = ["Ann Lee", "Bo", "Dr. Ünal"] * 4


def each(layout, head="", wrap=str):
    rows = enumerate(zip(WHO, TEXTS, strict=True), 13)
    return head + "".join(layout.format(i=i, who=who, text=wrap(x)) for i, (who, x) in rows)


def wrapped(text):
    return textwrap.fill(text, 40)


def word(paragraphs=(), rows=()):
    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    table = document.add_table(0, 2)
    for row in rows:
        for cell, value in zip(table.add_row().cells, row, strict=True):
            cell.text = value
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def strict(content):
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(x := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            usual = rb"http://schemas.openxmlformats.org/(\w+ml|officeDocument)/2006/"
            new.writestr(name, re.sub(usual, rb"http://purl.oclc.org/ooxml/\1/", old.read(name)))
    return x.getvalue()


def excel(frame):
    frame.to_excel(buffer := io.BytesIO(), index=False)
    return buffer.getvalue()


FRAME = pd.DataFrame({"speaker": WHO, "answer": TEXTS})
CUE = "00:00:{i}.000 --> 00:00:{i}.900"
SPOKEN = {
    "interview.txt": each("{who}: {text}\n"),
    "timed.txt": each("[00:01:{i}] {who}: {text}\n"),
    "timed_after.txt": each("{who} (01:{i}): {text}\n"),
    "zoom.vtt": each(f"{{i}}\n{CUE}\n{{who}}: {{text}}\n\n", "WEBVTT\n\n", wrapped),
    "teams.txt": each(f"{CUE}\n<v {{who}}>{{text}}</v>\n\n", "WEBVTT\n\nNOTE hi\n\n"),
    "film.srt": each(f"{{i}}\n{CUE.replace('.', ',')}\n{{who}}: <i>{{text}}</i>\n\n"),
    "android.txt": each(
        "{i}/03/2024, 08:05 - {who}: {text}\n{i}/03/2024, 08:06 - Bo: <Media omitted>\n",
        '13/03/2024, 08:00 - Bo created group "Flat: 3"\n',
        wrapped,
    ),
    "retyped.txt": each("{i}/03/2024,\xa008:05 – {who}:\xa0{text} \n"),
    "finnish.txt": each("{i}.3.2024 klo 8.05 - {who}: {text}\n"),
    "korean.txt": each("2024. 3. {i}. 오후 8:05 - {who}: {text}\n"),
    "french.txt": each("{i}/03/2024 à 08:05 - {who}\xa0: {text}\n"),
    "brazilian.txt": each("{i}/03/2024 8:05 da noite - {who}: {text}\n"),
    "ios.txt": each(
        "[3/{i}/24, 8:05:09\u202fPM] {who}: {text}\n",
        "\u200e[3/13/24, 8:00:00\u202fPM] Bo: \u200eimage omitted\n",
    ),
    "turns.docx": word(each("{who}: {text}\n").splitlines()),
    "teams.docx": word(each("\n{who}   1:{i}\n{text}|").split("|")),
    "table.docx": word(["Answers"], [FRAME.columns, *FRAME.to_numpy()]),
    "strict.docx": strict(word(each("{who}: {text}\n").splitlines())),
    "strict.xlsx": strict(excel(FRAME)),
    "export.xls": FRAME.to_html(index=False),
    "page.html": each(
        "<p><b>{who}</b>:\n {text}</p>", "<title>T</title><nav>Home</nav><script>x()</script>"
    ),
}


@pytest.mark.parametrize("name", SPOKEN)
def test_the_words_and_their_speaker_come_apart(name, tmp_path):
    records = read_records(saved(tmp_path, name, SPOKEN[name]), group="speaker")
    assert [x.replace("\n", " ") for x in records.texts] == TEXTS
    assert records.columns["group"] == WHO


@pytest.mark.parametrize("name", ["android.txt", "ios.txt"])
def test_a_chat_has_times_and_counts_its_notices(name, tmp_path, caplog):
    times = read_records(saved(tmp_path, name, SPOKEN[name]), time="time").columns["time"]
    assert parse_times(times).astype("datetime64[D]")[1] == np.datetime64("2024-03-14")
    assert re.search(r"\b13? notices and attachments", caplog.text)


@pytest.mark.parametrize(
    ("name", "time"),
    [("finnish", "08:05"), ("korean", "20:05"), ("french", "08:05"), ("brazilian", "20:05")],
)
def test_a_chats_time_is_read_in_any_language(name, time, tmp_path):
    table = read_table(saved(tmp_path, "a.txt", SPOKEN[f"{name}.txt"]))
    assert parse_times(table["time"])[0] == np.datetime64(f"2024-03-13T{time}")


def test_a_chats_notices_are_known_in_any_language(tmp_path):
    sent = {
        "VID-1.mp4 (tiedosto liitteenä)": None,
        "<Médias omis>": None,
        "Ce message a été supprimé.": None,
        "null": None,
        "plan.pdf (file attached)\nsee page two": "see page two",
        "fine <Este mensaje fue editado>": "fine",
        "I <3 it, see example.org (really)": "I <3 it, see example.org (really)",
    }
    chat = "".join(f"13.03.24, 20:10 - Ann: {message}\n" for message in sent)
    assert read_records(saved(tmp_path, "a.txt", chat)).texts == [x for x in sent.values() if x]


CHATS = {
    "Slack": [
        {"type": "message", "ts": "1.0", "text": "<@U1> the <https://a.org|lift> &amp; door"},
        {"type": "message", "ts": "2.0", "text": "<@U2> has joined", "subtype": "channel_join"},
    ],
    "Telegram": [
        {"type": "service", "text": "", "text_entities": []},
        {
            "type": "message",
            "text": ["the ", {"type": "bold", "text": "lift & door"}],
            "text_entities": [{"text": "the "}, {"text": "lift & door"}],
        },
    ],
    "Discord": [
        {"type": 0, "author": {}, "mentions": [], "content": "<@12> the lift & door"},
        {"type": "GuildMemberJoin", "author": {}, "mentions": [], "content": "Joined the server."},
    ],
}


@pytest.mark.parametrize("app", CHATS)
def test_a_chat_in_json_loses_its_notices_and_user_ids(app, tmp_path, caplog):
    path = saved(tmp_path, "a.json", json.dumps({"messages": CHATS[app] * 3}))
    assert read_records(path).texts == ["the lift & door"] * 3
    assert "3 notices" in caplog.text


@pytest.mark.parametrize(
    "layout",
    [
        "{who}, [{i}.03.2024 20:10]\n{text}\n\n",
        "{who} — Today at 8:{i} PM\n{text}\n",
        "[{i}-Mar-24 08:05 PM] {who}\n{text}\n",
        "[12:{i}] <{who}> {text}\n",
        "<{who}> {text}\n",
        "[{who}] [오후 3:{i}] {text}\n",
        "March {i}, 2024 at 8:05 PM, {who} : {text}\n",
        "0:00:{i}.000,0:00:{i}.900\n{text}\n\n",
        "0:{i}\n{text}\n",
    ],
)
def test_a_chat_or_transcript_in_an_unknown_layout_is_refused(layout, tmp_path):
    with pytest.raises(InputError, match="chat or a transcript"):
        read_records(saved(tmp_path, "a.txt", each(layout)))


def test_rolling_captions_are_read_once(tmp_path, caplog):
    captions, before = "WEBVTT\n\n", " "
    for i, text in enumerate(TEXTS, 13):
        cue = CUE.format(i=i)
        captions += f"{cue}\n{before}\n<c>{text}</c>\n\n{cue}\n{text}\n \n\n"
        before = text
    assert read_records(saved(tmp_path, "a.vtt", captions)).texts == TEXTS and not caplog.text
    echoes = each(f"{CUE}\n{{text}}\n\n", "WEBVTT\n\n") + f"{CUE.format(i=40)}\n{TEXTS[-1]}\n"
    assert read_records(saved(tmp_path, "a.vtt", echoes)).texts == [*TEXTS, TEXTS[-1]]


def test_merged_cells_and_content_controls_keep_every_cell_in_its_column(tmp_path):
    rows = [["id", "team", "comment"], *([str(i), "north", x] for i, x in enumerate(TEXTS[:4]))]
    document = docx.Document()
    table = document.add_table(len(rows), 3)
    for row, cells in enumerate(rows):
        for place, cell in enumerate(cells):
            table.cell(row, place).text = "" if (row, place) in ((1, 1), (3, 1)) else cell
    table.cell(1, 0).merge(table.cell(1, 1))
    table.cell(2, 1).merge(table.cell(3, 1))
    for inner in (table.cell(4, 1)._tc, table.rows[4]._tr, table._tbl):
        control = parse_xml(f"<w:sdt {nsdecls('w')}><w:sdtContent/></w:sdt>")
        inner.addprevious(control)
        control[0].append(inner)
    document.save(tmp_path / "a.docx")
    page = (
        "<table><tr><th>id<th>team<th>comment<tr><td colspan=2>0<td><b>{}"
        "<tr><td>1<td rowspan=2>north<td><b>{}<tr><td>2<td><b>{}<tr><td>3<td>north<td><b>{}"
    )
    rows[1][1] = ""
    for path in (tmp_path / "a.docx", saved(tmp_path, "a.html", page.format(*TEXTS))):
        assert read_table(path).to_numpy().tolist() == rows[1:]


@pytest.mark.parametrize(
    ("latex", "plain"),
    [
        (r"See \href{https://a.org/b_c}{our page} or \url{a.org}", "See our page or a.org"),
        (r"\texttt{Foo}, \textsf{\emph{Qux}} and \mbox{\own{Bar}}", "Foo, Qux and Bar"),
        (
            r"\textbf{From} $5 to $10, or $\alpha + 2$ in Fran\c{c}e",
            "From $5 to $10, or α+ 2 in Françe",
        ),
        (r"Gro\ss{} {\it word} \frac", "Groß word"),
    ],
)
def test_latex_loses_no_word(latex, plain, tmp_path):
    path = saved(tmp_path, "a.bib", f"@misc{{k,\n abstract = {{{latex}}}\n}}")
    assert read_records(path).texts[0].startswith(plain)


def test_an_old_stata_file_is_read_in_the_named_encoding(tmp_path):
    garbled = "Привет всем".encode("cp1251").decode("latin-1")
    pd.DataFrame({"text": [garbled]}).to_stata(tmp_path / "a.dta", version=114)
    assert read_records(tmp_path / "a.dta", encoding="cp1251").texts == ["Привет всем"]


def test_an_opendocument_sheet(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(f"<table:table-row>{cell.format(x)}</table:table-row>" for x in ("text", *WHO))
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="A">{rows}</table:table>')
    assert read_records(tmp_path / "a.ods").texts == WHO


def test_files_have_one_order_on_every_system():
    expected = ["B.txt", "a/z.txt", "a b.txt", "a.txt", "f.txt", "e\u0301.txt"]
    for kind in (PurePosixPath, PureWindowsPath):
        found = sorted(map(kind, reversed(expected)), key=path_order)
        assert [path.as_posix() for path in found] == expected


@pytest.mark.parametrize(
    "layout",
    [
        "9:{i}:00 [INFO] {text}\n9:{i}:01 [WARN] {text}\n",
        "At 9:{i} {text}\n",
        "{text}\n",
        "From: user{i} {text}\n",
        "Ticket {i}: {text}\n",
        "3/{i}/24 8:05 - Up\n",
    ],
)
def test_lines_that_are_documents_stay_whole_and_unremarked(layout, tmp_path, caplog):
    content = each(layout, wrap=lambda text: text * 4)
    assert read_records(saved(tmp_path, "a.txt", content)).texts == content.splitlines()
    assert not caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (wrapped(" ".join(TEXTS)), "run on from line to line"),
        (each("<item>\n<body>{text}</body>\n</item>\n"), "markup"),
        (each("{i}\n{text}\n"), "figures"),
        (SPOKEN["zoom.vtt"].replace(":14.000", ":xx"), "1 cues are empty or malformed"),
    ],
    ids=range(4),
)
def test_lines_that_are_no_documents_are_warned_of(content, cause, tmp_path, caplog):
    read_records(saved(tmp_path, "a.txt", content))
    assert cause in caplog.text


ARTICLE = (
    "\n   {i} of 99 DOCUMENTS\n\n   The Daily Bugle\n\nMay {i}, 2021 Monday\n\nA headline\n\n"
    "BYLINE: {who}\n\nLENGTH: 9 words\n\n{text}\n\nLOAD-DATE: June 1, 2021\n\n  Copyright 2021\n"
)
UNI_ARTICLE = (
    "A headline\nThe Daily Bugle\nMay {i}, 2021 Monday\nCopyright 2021\nLength: 9 words\n"
    "Byline: {who}\n\nBody\n\n{text}\n\nLoad-Date: June 1, 2021\n\nEnd of Document\n"
)


@pytest.mark.parametrize(
    "content",
    [
        each(ARTICLE, "Download Request\n", wrapped),
        each(UNI_ARTICLE),
        word(each(UNI_ARTICLE, "Job Number: 1\n1. A headline\n").splitlines()),
    ],
    ids="abc",
)
def test_articles_from_nexis(content, tmp_path):
    found = read_records(
        saved(tmp_path, "a.txt", content), time="date", group="byline", id="source"
    )
    assert found.texts == [f"A headline\n\n{text}" for text in TEXTS]
    assert (found.columns["group"], found.columns["id"]) == (WHO, ["The Daily Bugle"] * 12)
    assert parse_times(found.columns["time"])[1] == np.datetime64("2021-05-14")


@pytest.mark.parametrize("name", ["a.bib", "savedrecs.txt"])
def test_bibtex_with_latex_a_repeated_key_and_a_broken_entry(name, tmp_path, caplog):
    entry = '@misc{{key,\n Year = "20{i}",\n Title = {{On {{DNA}}}},\n Abstract = {{{text}}}\n}}\n'
    content = each(entry, "@book{open,\n title = {x\n", lambda x: wrapped(x).replace("é", r"{\'e}"))
    records = read_records(saved(tmp_path, name, content), time="year", group="title")
    assert records.texts == TEXTS and records.columns["group"] == ["On DNA"] * 12
    assert records.columns["time"] == [str(2013 + i) for i in range(12)]
    assert "1 entries are not valid BibTeX" in caplog.text and "line 1." in caplog.text


def test_html_keeps_its_lines_and_is_never_cut_in_silence(tmp_path):
    page = "<p>one<br>t<!-- x -->wo<div>a<b>b</b>c</div>end"
    assert read_records(saved(tmp_path, "a.htm", page)).texts == ["one\ntwo", "abc", "end"]
    (text,) = read_records(saved(tmp_path, "a.htm", "<font>word " * 5000)).texts
    assert text.split() == ["word"] * 5000


def test_tracked_changes_in_word_are_read_as_accepted(tmp_path):
    document = docx.Document()
    paragraph = document.add_paragraph("The soup was ")._p
    for change, tag, text in (("del", "delText", "hot"), ("ins", "t", "cold")):
        run = f"<w:r><w:{tag}>{text}</w:{tag}></w:r>"
        paragraph.append(parse_xml(f"<w:{change} {nsdecls('w')}>{run}</w:{change}>"))
    document.save(tmp_path / "a.docx")
    assert read_records(tmp_path / "a.docx").texts == ["The soup was cold"]


@pytest.mark.parametrize("name", ["a.sav", "a.dta", "no_suffix"])
def test_spss_and_stata_give_labels_for_codes(name, tmp_path):
    frame = pd.DataFrame({"id": range(12), "team": [1.0, 2.0, None] * 4, "answer": TEXTS})
    if name == "a.sav":
        labels = {"team": {1: "north", 2: "south"}}
        pyreadstat.write_sav(frame, str(tmp_path / name), variable_value_labels=labels)
    else:
        frame["team"] = pd.Categorical(["north", "south", None] * 4)
        frame.to_stata(tmp_path / name, version=118)
    records = read_records(tmp_path / name, group="team", id="id")
    assert records.texts == TEXTS and records.columns["id"] == list(map(str, range(12)))
    assert records.columns["group"] == ["north", "south", ""] * 4


@pytest.mark.parametrize(
    ("name", "module"),
    [("a.docx", "docx"), ("a.vtt", "webvtt"), ("a.bib", "bibtexparser"), ("a.sav", "pyreadstat")],
)
def test_a_broken_file_or_a_missing_extra_is_named(name, module, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=name):
        read_records(saved(tmp_path, name, "broken"))
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=r"pip install '\.\[formats\]'"):
        read_records(tmp_path / name)


def test_a_folder_reads_every_kind_and_counts_what_it_skips(tmp_path, caplog):
    kinds = ("finnish.txt", "interview.txt", "page.html", "turns.docx", "zoom.vtt")
    for name in kinds:
        saved(tmp_path, name, SPOKEN[name])
    for name in ("scan.pdf", "old/a.doc", "old/b.doc", "~$turns.docx", ".DS_Store"):
        saved(tmp_path, name, b"\0")
    records = read_records(tmp_path, id="file")
    assert records.columns["id"] == list(kinds)
    assert [x.split() for x in records.texts] == [" ".join(TEXTS).split()] * 5
    assert "3 of 8 files are skipped (2 .doc, 1 .pdf)" in caplog.text


def test_parquet_parts(tmp_path, caplog):
    FRAME.to_parquet(tmp_path, partition_cols=["speaker"])
    saved(tmp_path, "_SUCCESS", "")
    for draft in ("_temporary/0/a.parquet", "_delta_log/1.checkpoint.parquet"):
        saved(tmp_path, draft, FRAME.to_parquet())
    saved(tmp_path, "README.md", "About this table")
    records = read_records(tmp_path, group="speaker")
    found = zip(records.columns["group"], records.texts, strict=True)
    assert sorted(found) == sorted(zip(WHO, TEXTS, strict=True))
    assert "1 of 4 files are skipped" in caplog.text
    saved(tmp_path, "_delta_log/2.json", '{"remove":{"path":"a.parquet"}}')
    with pytest.raises(InputError, match="Delta table"):
        read_records(tmp_path)


def test_categories_count_once_towards_the_limit_on_unpacking(tmp_path, monkeypatch):
    monkeypatch.setattr("rltm_jax.readers.files.FREE_EXPANSION", 0)
    monkeypatch.setattr("rltm_jax.readers.files.MAX_EXPANSION", 20)
    users = pd.Categorical([f"user number {i}" for i in range(6000)])
    pd.DataFrame({"user": users, "text": "fine"}).to_parquet(tmp_path / "a.parquet")
    assert read_records(tmp_path / "a.parquet", id="user").columns["id"] == list(users)
    pd.DataFrame({"text": pd.Categorical(["long " * 200] * 6000)}).to_parquet(tmp_path / "b.pq")
    with pytest.raises(InputError, match="unpacks"):
        read_records(tmp_path / "b.pq")


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
def test_a_spreadsheets_errors_are_blank(name, tmp_path, caplog):
    frame = pd.DataFrame({"text": ["#N/A", "#1 service", "#REF!"], "team": ["a", "#DIV/0!", "b"]})
    path = saved(tmp_path, name, excel(frame) if name == "a.xlsx" else frame.to_csv(index=False))
    records = read_records(path, group="team")
    assert (records.texts, records.columns["group"]) == (["", "#1 service", ""], ["a", "", "b"])
    assert "2 cells with a spreadsheet's error" in caplog.text


def test_titles_up_to_the_limit_are_passed_over_and_more_are_refused(tmp_path):
    table = each('{i},"{text}",{who}\n', "id,text,team\n") + each('{i}0,"{text}",{who}\n') * 4
    assert read_records(saved(tmp_path, "a.csv", "A title\n" * 30 + table)).texts == TEXTS * 5
    with pytest.raises(InputError, match="start on line 32"):
        read_records(saved(tmp_path, "a.csv", "A title\n" * 31 + table))


def test_bibliographic_dates_count_from_their_start():
    expected = {
        **{"2019 Winter": "2019-01-01", "Fall 2020": "2020-10-01", "2019 Nov-Dec": "2019-11-01"},
        **{"2021 Dec 15-31": "2021-12-15", "2019 Dec-2020 Jan": "2019-12-01", "2021": "2021-01-01"},
        **{"2018 Nov 28-Dec 4": "2018-11-28", "2018-2019": "2018-01-01", "2017///": "2017-01-01"},
        **{"2017/03/14/": "2017-03-14", "2016/05//": "2016-05-01", "2019 Mar 14": "2019-03-14"},
        "2015 Spring-Summer": "2015-04-01",
    }
    assert parse_times(expected.keys()).astype("datetime64[D]").astype(str).tolist() == [
        *expected.values()
    ]


@pytest.mark.parametrize("cell", ["", "inf"])
def test_a_document_has_all_of_its_proportions_or_none(cell, tmp_path):
    table = "row,topic_0,topic_1\n0,0.25,0.75\n1,,\n"
    assert read_documents(saved(tmp_path, "a.csv", table), 2)[0] == ["1", ""]
    with pytest.raises(InputError, match="in row 2"):
        read_documents(saved(tmp_path, "a.csv", f"{table}2,0.5,{cell}\n"), 3)
