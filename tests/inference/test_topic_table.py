import pytest

from rltm_jax import InputError
from rltm_jax.inference.topic_table import Topic, rename_topics

TOPICS = [Topic(name, name, [name.lower()], parent="Bank") for name in ("Cards", "Fees", "Loans")]


@pytest.mark.parametrize("gap", ["\r", "\r\n", "\t", "\0", "\x1b", "\x85", "\u2028", "  "])
def test_a_name_is_one_line_whichever_way_it_comes(gap):
    name = f"{gap}Late{gap}fees{gap}"
    renamed = rename_topics(TOPICS, {1: name, "Bank": name})[1]
    assert renamed.name == renamed.parent == Topic(name).name == "Late fees"


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ({0: "X; Y"}, "has a ;"),
        ({"Bank": "X；Y"}, "has a ;"),
        ({0: " fees\n"}, "Topics 0 and 1 would both"),
        ({1: "Money", 2: "MONEY"}, "Topics 1 and 2 would both"),
        ({0: "\r\0"}, "Give some text"),
        ({0: 7}, "Give some text"),
        ({3: "Money"}, "no topic 3, nor such a parent"),
    ],
)
def test_a_name_that_would_mislead_is_refused(names, cause):
    with pytest.raises(InputError, match=cause):
        rename_topics(TOPICS, names)


def test_two_names_can_be_swapped():
    assert [x.name for x in rename_topics(TOPICS, {0: "Fees", 1: "Cards"})[:2]] == ["Fees", "Cards"]


def test_a_functions_names_are_made_safe():
    proposals = {"cards": "Loans", "fees": "Fees; charges\n", "loans": None}
    renamed = rename_topics(TOPICS, lambda words, texts: proposals[words[0]])
    assert [topic.name for topic in renamed] == ["Loans (2)", "Fees, charges", "Loans"]
