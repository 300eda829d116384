"""Repeated flags, stacked questions, and the columns that a model remembers."""

import pandas as pd
import pytest

from rltm_jax.cli.arguments import make_parser
from rltm_jax.cli.input_flags import read_described
from rltm_jax.cli.setting_flags import settings_from
from rltm_jax.inference.overview import Overview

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
    def read(frame, flags="", former=None):
        frame.to_csv(tmp_path / "a.csv", index=False)
        command = ["update", "model"] if former else ["fit"]
        command += [str(tmp_path / "a.csv"), "--out", "b", *flags.split()]
        overview = former and Overview(
            final={}, finished_seeds=1, curves={}, documents={}, **former
        )
        return read_described(make_parser().parse_args(command), overview, True)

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


def test_stacked_questions_are_documents_with_their_question_as_group(read, caplog):
    first = read(SURVEY, "--text-column Lunch? --text-column Travel? --stack --id-column id")
    for given in (first, read(SURVEY, former=first.overview)):
        assert given.records.texts == [
            *("the soup was cold", "the bus was late", "no seats on the tram"),
            "too much salt in it",
        ]
        assert given.columns.groups == {"question": ["Lunch?", "Travel?", "Travel?", "Lunch?"]}
        assert given.ids == {"id": list("aabc")} and given.own["site"] == list("xxxy")
    assert not [x for x in caplog.records if x.levelname == "WARNING"]


def test_a_column_that_one_file_lacks_is_warned_of_and_still_remembered(read, caplog):
    flags = "--text-column Lunch? --time-column date --period month --id-column id"
    first = read(SURVEY, f"{flags} --group-column team --group-column site")
    assert first.columns.groups == {name: list(SURVEY[name]) for name in ("team", "site")}
    caplog.clear()
    second = read(SURVEY.drop(columns=["date", "id", "team"]), former=first.overview)
    assert all(f"'{name}'" in caplog.text for name in ("date", "id", "team"))
    assert (
        second.columns.times is None and second.ids == {} and [*second.columns.groups] == ["site"]
    )
    third = read(SURVEY, former=second.overview)
    assert third.overview == first.overview and third.columns[1:] == first.columns[1:]
    assert (third.columns.times == first.columns.times).all()


def test_a_file_with_none_of_the_remembered_columns_is_read_afresh(read, tmp_path):
    former = read(SURVEY, "--text-column Lunch?").overview
    overview = Overview(final={}, finished_seeds=1, curves={}, documents={}, **former)
    (tmp_path / "a.json").write_text('{"data": [{"body": "too cold"}, {"body": "too late"}]}')
    arguments = make_parser().parse_args(["update", "a", str(tmp_path / "a.json"), "--out", "b"])
    assert read_described(arguments, overview, False).records.texts == ["too cold", "too late"]
