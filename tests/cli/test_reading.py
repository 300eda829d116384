"""Repeated flags, stacked questions, and the columns that a model remembers."""

from types import SimpleNamespace

import pandas as pd
import pytest

from rltm_jax import InputError
from rltm_jax.cli.arguments import make_parser
from rltm_jax.cli.input_flags import input_flags, read_input
from rltm_jax.cli.setting_flags import settings_from

SURVEY = pd.DataFrame(
    {
        "id": ["a", "b", "c"],
        "date": ["2024-01-15", "2024-02-15", "2024-03-15"],
        "team": ["north", "south", "north"],
        "site": ["x", "x", "y"],
        "Lunch?": ["the soup was cold", "", "too much salt in it"],
        "Travel?": ["the bus was late", "no seats on the tram", "#N/A"],
    }
)


@pytest.fixture
def read(tmp_path):
    def read(source, flags="", former=None):
        """The flags to remember, the table, and the keywords."""
        if isinstance(source, pd.DataFrame):
            source.to_csv(tmp_path / "a.csv", index=False)
            source = tmp_path / "a.csv"
        command = ["fit"] if former is None else ["update", "model"]
        arguments = make_parser().parse_args([*command, str(source), "--out", "b", *flags.split()])
        flags = input_flags(arguments, None if former is None else SimpleNamespace(flags=former))
        return flags, *read_input(source, arguments, flags)

    return read


def test_no_flag_drops_a_value_in_silence(capsys):
    (commands,) = make_parser()._subparsers._group_actions
    n_checked = 0
    for parser in commands.choices.values():
        for action in parser._actions:
            if action.option_strings and action.nargs != 0:
                values = vars(given := type("Given", (), {})())
                values[action.dest] = action.default
                for value in ("k=first", "k=second"):
                    action(parser, given, value, action.option_strings[0])
                is_warned = "first is not" in capsys.readouterr().err
                is_kept = "k=first" in values[action.dest] and "=" not in str(action.metavar)
                assert is_warned != is_kept, action.option_strings
                n_checked += 1
    assert n_checked > 100


def test_the_last_value_holds_and_an_equal_one_is_unremarked(capsys):
    flags = "fit a --out b --out b --topics 3 --topics 4 --seeds 2 --set seeds=5 --set epochs=1"
    settings = settings_from(make_parser().parse_args(flags.split()))
    assert settings == {"n_topics": 4, "seeds": 5, "epochs": 1}
    first, second = capsys.readouterr().err.splitlines()
    assert "--topics is given twice, so 4" in first and "seeds" in second


def test_stacked_questions_are_documents_with_their_question_as_group(read):
    first = read(SURVEY, "--text-column Lunch? --text-column Travel? --stack --id-column id")
    for _, table, columns in (first, read(SURVEY, former=first[0])):
        assert list(columns["texts"]) == [
            *("the soup was cold", "the bus was late", "no seats on the tram"),
            "too much salt in it",
        ]
        questions = ["Lunch?", "Travel?", "Travel?", "Lunch?"]
        assert columns["group"].to_dict("list") == {"question": questions}
        assert list(columns["ids"]) == list("aabc") and list(table["site"]) == list("xxxy")


def test_a_column_that_one_file_lacks_is_warned_of_and_still_remembered(read, caplog):
    given = "--text-column Lunch? --time-column date --period month --id-column id"
    flags, _, first = read(SURVEY, f"{given} --group-column team --group-column site")
    assert first["group"].to_dict("list") == SURVEY[["team", "site"]].to_dict("list")
    later_flags, _, second = read(SURVEY.drop(columns=["date", "id", "team"]), former=flags)
    assert all(f"'{name}'" in caplog.text for name in ("date", "id", "team"))
    assert second.keys() == {"texts", "group"} and list(second["group"]) == ["site"]
    _, _, third = read(SURVEY, former=later_flags)
    assert third.keys() == first.keys() and third["period"] == "month"
    assert list(third["time"]) == list(SURVEY["date"])


@pytest.mark.parametrize("flags", ["", "--text-column Travel?", "--text-column Travel? --stack"])
def test_a_remembered_text_column_is_never_replaced_by_a_guess(flags, read):
    former = read(SURVEY, f"--text-column Lunch? {flags}")[0]
    with pytest.raises(InputError, match=r"lacks the column 'Lunch\?'.*--text-column"):
        read(SURVEY.drop(columns="Lunch?"), former=former)
    columns = read(SURVEY.drop(columns="Lunch?"), "--text-column Travel?", former)[2]
    assert list(columns["texts"]) == ["the bus was late", "no seats on the tram", ""]


def test_a_file_with_none_of_the_other_remembered_columns_is_read_afresh(read, tmp_path):
    (tmp_path / "a.json").write_text('{"data": [{"body": "too cold"}, {"body": "too late"}]}')
    columns = read(tmp_path / "a.json", former={"time_column": "date"})[2]
    assert list(columns["texts"]) == ["too cold", "too late"]


def test_a_folders_file_names_are_its_ids(read, tmp_path):
    for name in ("b.txt", "a.txt"):
        (tmp_path / name).write_text(f"words of {name}")
    flags, _, columns = read(tmp_path, former={"text_column": ["comment"]})
    assert list(columns["ids"]) == ["a.txt", "b.txt"] and "id_column" not in flags
    assert list(columns["texts"]) == ["words of a.txt", "words of b.txt"]


def test_remembered_weights_are_dropped_only_when_asked(read):
    former = {"text_column": ["Lunch?"], "weight_column": "weight"}
    with pytest.raises(InputError, match=r"lacks the column 'weight'.*--weight-column"):
        read(SURVEY, former=former)
    flags, _, columns = read(SURVEY, "--weight-column=", former)
    assert "weight_column" not in flags and "weights" not in columns
