import csv
import logging

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import read_records

from rltm_jax import InputError

ANSWERS = [
    "The lift was broken all week",
    "Nobody answered my letters, sadly",
    "Rooms are cold in the morning.",
    "Why is parking so expensive?",
    "I liked the garden a great deal",
    "Lunch comes far too late!",
]
PROSE = st.lists(st.sampled_from(" ".join(ANSWERS).split()), min_size=4, max_size=12).map(" ".join)
# A column's name, its wording in a second header row, and its values.
FIGURES = [
    ("id", "Respondent ID", st.integers(1, 9999)),
    ("StartDate", "Start Date", st.dates().map(str)),
    ("Q7", "How old are you?", st.integers(18, 99)),
]
OTHERS = [
    ("channel", "How did you reach us?", st.sampled_from(["Text", "email", "phone", "comment"])),
    ("ResponseId", "Response ID", st.integers(0, 9999).map("R_{}x".format)),
]
TITLES = [["Tenant survey"], ["Exported by", "Housing office"], ["Wave", "3"], []]


@st.composite
def tables(draw, figures=0):
    """The names, the wordings, the records, and the texts among them."""
    text = (draw(st.sampled_from(["text", "comment", "Q2", "Anmerkung"])), "What is wrong?", PROSE)
    some = draw(st.lists(st.sampled_from(FIGURES), min_size=figures, unique_by=lambda x: x[0]))
    some += draw(st.lists(st.sampled_from(OTHERS), unique_by=lambda x: x[0]))
    columns = draw(st.permutations([text, *some]))
    names, wordings, values = zip(*columns, strict=True)
    place = columns.index(text)
    records = draw(
        st.lists(st.tuples(*values), min_size=3, max_size=9, unique_by=lambda x: x[place])
    )
    return names, wordings, records, [record[place] for record in records]


def saved(factory, rows, kind):
    path = factory.mktemp("table") / ("a.xlsx" if kind == "xlsx" else "a.csv")
    if kind == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", newline="") as file:
            csv.writer(file, delimiter=kind).writerows(rows)
    return path


KINDS = st.sampled_from([",", ";", "\t", "xlsx"])


@settings(max_examples=50)
@given(tables(), KINDS)
def test_no_cell_is_taken_for_the_header(tmp_path_factory, table, kind):
    names, _, records, texts = table
    assert read_records(saved(tmp_path_factory, [names, *records], kind)).texts == texts


@given(tables(figures=1), st.lists(st.sampled_from(TITLES), max_size=4), st.booleans(), KINDS)
def test_titles_are_passed_over(tmp_path_factory, table, titles, is_padded, kind):
    names, _, records, texts = table
    above = [row + [None] * (len(names) - len(row)) * is_padded for row in [*titles, []]]
    path = saved(tmp_path_factory, [*above, names, *records], kind)
    assert read_records(path).texts == texts
    assert read_records(path, names[0]).texts == [str(record[0]) for record in records]


@given(tables(figures=2), st.booleans(), KINDS)
def test_further_header_rows_are_no_records(tmp_path_factory, table, has_ids, kind):
    names, wordings, records, texts = table
    ids = [[f'{{"ImportId":"{name}"}}' for name in names]] * has_ids
    path = saved(tmp_path_factory, [names, wordings, *ids, *records], kind)
    assert read_records(path).texts == texts
    assert read_records(path, "What is wrong?").texts == texts


@given(tables(figures=1), st.booleans(), KINDS)
def test_without_a_header_no_record_is_lost(tmp_path_factory, table, is_told, kind):
    _, _, records, texts = table
    assert read_records(saved(tmp_path_factory, records, kind), header=not is_told).texts == texts


def rows(layout, start=0):
    return "".join(layout.format(i=i, text=f'"{x}"') + "\n" for i, x in enumerate(ANSWERS, start))


RIGHT = {
    "a question": "What should we mend first?\n" + rows("{text}"),
    "a caption": "Reason for leaving\n" + rows("{text}"),
    "no header": rows("{text}"),
    "labels and no header": rows("ham,{text}"),
    "pandas' numbers": ",0\n" + rows("{i},{text}"),
    "years as names": "comment,2019,2020\n" + rows("{text},{i},{i}"),
    "a form": "Timestamp,Please tell us about your stay.\n" + rows("2024-01-1{i},{text}"),
    "only words": "Mieter,Grund der Beschwerde\n" + rows("Frau {i}x,{text}"),
    "a title as wide": "Survey,spring\nid,answer\n" + rows("{i},{text}"),
    "a title over one column": "Tenant survey of spring\ntext\n" + rows("{text}"),
    "groups above names": "Person,,Answers\nid,age,comment\n" + rows("{i},3{i},{text}"),
    "types below names": "id,age,comment\nnumber,number,text\n" + rows("{i},3{i},{text}"),
    "wordings below codes": "Q1,Q2\nWhich block?,What is wrong?\n" + rows("North,{text}"),
    "SurveyMonkey": "Respondent ID,Which block?,,Anything else?\n"
    ",North,South,Open-Ended Response\n" + rows("10{i},North,,{text}"),
    "a missing first number": "age,comment\n" + rows("{i},{text}").replace("0,", "N/A,"),
    "a column of yes and no": "Text,Phone,comment\n" + rows("yes,no,{text}"),
    "spaces after commas": "Mieter, Grund\n" + rows("Nord, {text}"),
    "units and a total": "id,cost,comment\n,EUR,\n" + rows("{i},5,{text}") + "Total,30,\n",
    "remarks over one column": "# Tenant survey of spring\n# Made on Monday\ncomment\n"
    + rows("{text}"),
    "no unit": "id,cost,comment\n,-,\n" + rows("{i},5,{text}"),
    "a title above few columns": "Filter,All,Open\n\nnr,Anmerkung\n" + rows("{i},{text}"),
    "a separator after each record": "nr,Anmerkung\n" + rows("{i},{text},"),
    "few names": ",,,comment\n" + rows("{i},1,2,{text}"),
    "unquoted commas": "comment\n" + rows("{text}").replace('"', ""),
}


@pytest.mark.parametrize("name", RIGHT)
def test_layouts(name, tmp_path):
    (tmp_path / "a.csv").write_text(RIGHT[name])
    assert read_records(tmp_path / "a.csv").texts == ANSWERS


@pytest.mark.parametrize("header", ["comment\n", "What went wrong?\n", ""])
def test_a_comma_in_every_answer_makes_no_second_column(header, tmp_path):
    texts = ["It rained all day, sadly", "We waited for hours, again", "The bus broke down, ugh"]
    (tmp_path / "a.csv").write_text(header + "\n".join(texts))
    assert read_records(tmp_path / "a.csv").texts == texts


@pytest.mark.parametrize(("first", "text"), [("A1,Great", "Great"), ("N/A,", "")])
def test_an_odd_first_record_is_kept(first, text, tmp_path):
    (tmp_path / "a.csv").write_text(f"id,comment\n{first}\n" + rows("{i},{text}"))
    assert read_records(tmp_path / "a.csv").texts == [text, *ANSWERS]


def test_a_heading_between_records_drops_none(tmp_path):
    block = rows("{i},{text}")
    (tmp_path / "a.csv").write_text(f"nr,Anmerkung\n{block}\nHaus Nord,Text\n{block}")
    assert read_records(tmp_path / "a.csv").texts == [*ANSWERS, "Text", *ANSWERS]


@pytest.mark.parametrize("header", ["id,comment\n", ""])
def test_a_text_is_never_cut_at_an_unquoted_comma(header, tmp_path):
    (tmp_path / "a.csv").write_text(header + rows("{i},{text}").replace('"', ""))
    with pytest.raises(InputError, match="3 cells in a table of 2"):
        read_records(tmp_path / "a.csv")


def test_an_answer_that_says_text_is_an_answer(tmp_path):
    (tmp_path / "a.csv").write_text("comment\nText\n" + rows("{text}") + "text\n")
    assert read_records(tmp_path / "a.csv").texts == ["Text", *ANSWERS, "text"]


def test_a_doubt_is_told_and_the_caller_settles_it(tmp_path, caplog):
    path = tmp_path / "a.csv"
    path.write_text("Awful\n" + rows("{text}"))
    assert read_records(path).texts == ANSWERS and "no_header=True" in caplog.text
    caplog.clear()
    assert read_records(path, "1", header=False).texts == ["Awful", *ANSWERS] and not caplog.text
    path.write_text("Tell us about the house\n" + rows("{text}"))
    assert len(read_records(path).texts) == 7 and "seems to be no header" in caplog.text
    assert read_records(path, "Tell us about the house").texts == ANSWERS


@pytest.mark.parametrize("separator", "\t,")
def test_stray_quotation_marks_do_not_join_rows(separator, tmp_path, caplog):
    texts = ['"Fine service', "Too slow", 'A screen of 15"', "All well"]
    lines = [f"id{separator}text", *(f"{i}{separator}{x}" for i, x in enumerate(texts))]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    assert read_records(tmp_path / "a.csv").texts == texts and "line 2" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"Fine service\n2,A screen of 15"\n3,"Slow, but well"\n',
        'id, text\n1, "Fine service\n2, A screen of 15"\n3, "Slow, but well"\n',
        'id,text,more\n1,"Fine service,no\n2,Too slow,15"\n3,"Slow, but well",no\n',
        'text,team\n"Fine service,north\nToo slow,south\nA screen of 15",north\n"Oh, no",east\n',
    ],
)
def test_rows_that_a_quotation_may_join_are_refused_among_quoted_cells(content, tmp_path):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(InputError, match="line 2: a quotation spans lines"):
        read_records(tmp_path / "a.csv")


def test_long_texts_full_of_other_signs_do_not_choose_the_separator(tmp_path_factory):
    texts = [f"Program {i}\n" + "x = 1;\ty = 2;\n" * 50 + "end" for i in range(5)]
    path = saved(tmp_path_factory, [("id", "text"), *enumerate(texts)], ",")
    assert read_records(path).texts == texts


def test_a_text_of_several_lines_with_commas_is_one_text(tmp_path):
    text = "My years here\n2019, fine\n2020, poor"
    (tmp_path / "a.csv").write_text(f'id,text\n1,"{text}"\n2,Well\n')
    assert read_records(tmp_path / "a.csv").texts == [text, "Well"]


REPLIES = [
    f"Dear guest, thank you for writing to us about this. {x} We are sorry." * 2 for x in "ABCDEF"
]


@pytest.mark.parametrize(
    ("own", "reply"), [("content", "replyContent"), ("Review", "Owner response"), ("Q1", "Replies")]
)
def test_replies_are_not_the_texts(own, reply, tmp_path_factory, caplog):
    path = saved(tmp_path_factory, [(own, reply), *zip(ANSWERS, REPLIES, strict=True)], ",")
    with caplog.at_level(logging.INFO, "rltm_jax"):
        assert read_records(path).texts == ANSWERS
    assert f"column {own!r}, which starts 'The lift was" in caplog.text


@pytest.mark.parametrize("names", [("review", "response"), ("Bewertung", "Antwort")])
def test_a_longer_column_that_may_be_replies_is_asked_about(names, tmp_path_factory):
    path = saved(tmp_path_factory, [names, *zip(ANSWERS, REPLIES, strict=True)], ",")
    with pytest.raises(InputError, match="not obvious"):
        read_records(path)


def test_several_text_columns_are_joined(tmp_path):
    (tmp_path / "a.csv").write_text("body,title\nIt is cold,Heating\n,Lift\nNo light,\n")
    found = read_records(tmp_path / "a.csv", ["Title", "body"]).texts
    assert found == ["Heating\n\nIt is cold", "Lift", "No light"]
