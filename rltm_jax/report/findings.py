"""What a reader should learn first, in sentences. The page, workbook and command share them."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from rltm_jax.inference.overview import Breakdown, Overview, Shift
from rltm_jax.inference.topic_table import OTHER, Topic, parents_of
from rltm_jax.report.drawing import percent, shortened

LARGEST = 5
UNFIT = "Texts that fit no topic"
CORRECTED = "The chance that any of these is a fluke is under 5%, if texts are independent."


class Point(NamedTuple):
    topic: int | None
    subject: str
    remark: str


class Finding(NamedTuple):
    heading: str
    points: list[Point]
    note: str = ""


def findings(topics: Sequence[Topic], overview: Overview) -> list[Finding]:
    by_time = (functools.partial(_trends, time=x) for x in _levels(overview.time))
    by_group = (functools.partial(_groups, groups=y) for x in overview.groups for y in _levels(x))
    parts: tuple = (
        _doubt,
        _advice,
        _largest_parents,
        _largest,
        audited,
        since_last_file,
        themes,
        *by_time,
        *by_group,
        _weak,
        unfit,
    )
    return [found for part in parts if (found := part(topics, overview))]


def headline(topics: Sequence[Topic], overview: Overview) -> str:
    tally, parents = overview.documents, parents_of(topics)
    return (
        f"{len(topics)} topics"
        + f" under {_n(len(parents), 'theme')}" * bool(parents)
        + f" in {tally['read'] - tally['blank']:,} {overview.unit}s"
        + (f" of {_n(tally['cut_from'], 'text')}" if "cut_from" in tally else "")
    )


def _levels(part: Breakdown | None) -> list[Breakdown]:
    """The parents' first."""
    return [x for x in (part.get("parents"), part) if x] if part else []


def _of_level(topics: Sequence[Topic], part: Breakdown, points: list[Point]) -> list[Point]:
    """Of the upper level's, only those that the topics' own findings do not repeat."""
    if "topics" not in part:
        return points
    names = ((x, x.topic is not None and topics[part["topics"][x.topic]].parent) for x in points)
    return [Point(None, name, x.remark) for x, name in names if name]


def _rows_of(topics: Sequence[Topic], part: Breakdown) -> Sequence[Topic]:
    return [Topic() for _ in part["topics"]] if "topics" in part else topics


def _point(topics: Sequence[Topic], k: int, remark: str) -> Point:
    if k == len(topics):
        return Point(None, UNFIT, remark)
    return Point(k, f"{k} · {shortened(topics[k].name, 80)}", remark)


def _is_subject(topics: Sequence[Topic], k: int) -> bool:
    """What a person has left over under "Other" is no finding."""
    return k >= len(topics) or not topics[k].is_other


def _n(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _changes(topics: Sequence[Topic], tested: list[Shift], verbs: dict[str, str]) -> list[Point]:
    def remark(x: Shift) -> str:
        when = f" before {x['since']}" if "since" in x else ""
        after = percent(x["after"]) + " since" * bool(when)
        others = " and ".join(_point(topics, k, "").subject for k in x.get("parts", [])[1:])
        change = f"{verbs[str(x['change'])]} from {percent(x['before'])}{when} to {after}"
        return f"and {others}, which were one topic, {change}" if others else change

    found = [(k, x) for k, x in enumerate(tested) if x["change"] and _is_subject(topics, k)]
    found.sort(key=lambda pair: -abs(pair[1]["after"] - pair[1]["before"]))
    return [_point(topics, k, remark(x)) for k, x in found]


def _doubt(topics: Sequence[Topic], overview: Overview) -> Finding | None:
    return Finding("Do not trust these topics", [], overview.doubt) if overview.doubt else None


def _advice(topics: Sequence[Topic], overview: Overview) -> Finding | None:
    return Finding("These documents are long", [], overview.advice) if overview.advice else None


def _largest_parents(topics: Sequence[Topic], overview: Overview) -> Finding | None:
    parents = [x for x in parents_of(topics) if x.topics[1:] or _is_subject(topics, x.topics[0])]
    points = [
        Point(None, name, f"has {percent(share)}" + f", in {len(some)} topics" * bool(some[1:]))
        for name, some, _, share in parents[: 2 * LARGEST]
    ]
    return Finding("The largest themes", points) if points else None


def _largest(topics: Sequence[Topic], overview: Overview) -> Finding:
    subjects = (k for k in range(len(topics)) if _is_subject(topics, k))
    order = sorted(subjects, key=lambda k: -topics[k].share)[:LARGEST]
    remarks = (f"has {percent(topics[k].share)}" for k in order)
    points = [_point(topics, k, remark) for k, remark in zip(order, remarks, strict=True)]
    return Finding("The largest topics", points)


def audited(topics: Sequence[Topic], overview: Overview) -> Finding | None:
    """Its points are the codes that the model counts wrongly, the worst first."""
    if not (audit := overview.audit):
        return None
    counted, shares, lows, highs = audit["counted"], audit["share"], audit["low"], audit["high"]

    def point(k: int) -> Point:
        share = f"about {percent(shares[k])} ({percent(lows[k])} to {percent(highs[k])})"
        if k < len(topics):
            return _point(topics, k, f"has {share}, and not the model's {percent(counted[k])}")
        name = audit["new_names"][k - len(topics)]
        return Point(None, name, f"has {share}, and the model lacks it")

    wrong = [k for k, x in enumerate(counted) if not lows[k] - 1e-9 <= x <= highs[k] + 1e-9]
    wrong.sort(key=lambda k: -abs(shares[k] - counted[k]))
    points = [point(k) for k in wrong if _is_subject(topics, k)]
    right, low, high = map(percent, audit["accuracy"])
    note = (
        f"In a random sample of {audit['n_coded']:,} of the {_n(audit['n_texts'], overview.unit)}"
        f"{' of ' + audit['source'] if audit['source'] else ''}, the main topic was right for "
        f"{right} (95% interval {low} to {high})."
    )
    points = [x for x in points if x.subject.casefold() != OTHER.casefold()]
    return Finding("What the audit found", points, note)


def since_last_file(topics: Sequence[Topic], overview: Overview) -> Finding | None:
    if not (update := overview.update) or not overview.files:
        return None
    sizes = {k: overview.files["counts"][k][-1] for k in update["new"]}
    new = [
        _point(topics, k, f"is new, with {_n(n, overview.unit)}" if n else "is new")
        for k, n in sizes.items()
    ]
    changed = _changes(topics, update["shifts"], {"rose": "grew", "fell": "faded"})
    notes = [
        "" if new else "There is no new theme.",
        "" if changed else "No topic grew or faded by more than chance would explain.",
        "Shares leave out texts that fit no topic, or a new one." if changed else "",
        CORRECTED if changed else "",
    ]
    return Finding(f"Since {update['since']}", new + changed, " ".join(filter(None, notes)))


def themes(topics: Sequence[Topic], overview: Overview) -> Finding | None:
    if not (given := overview.themes):
        return None
    absent = [Point(None, x["name"], "is absent, and has no topic") for x in given if x["absent"]]
    note = f"{len(given) - len(absent)} of {_n(len(given), 'theme')} had texts when the model was "
    return Finding("Your themes", absent, note + "fitted, and got a topic of that name.")


def _trends(topics: Sequence[Topic], overview: Overview, time: Breakdown) -> Finding | None:
    if "trends" not in time:
        return Finding("What rose and fell", [], _untested("times"))
    points = _changes(_rows_of(topics, time), time["trends"], {"rose": "rose", "fell": "fell"})
    points = _of_level(topics, time, points)
    if "topics" in time:
        return Finding("Themes that rose and fell", points, CORRECTED) if points else None
    note = CORRECTED if points else "No topic rose or fell by more than chance would explain."
    if len(time["names"]) < 2:
        note = "All texts lie in one period."
    return Finding("What rose and fell", points, note)


def _groups(topics: Sequence[Topic], overview: Overview, groups: Breakdown) -> Finding | None:
    column, rows = overview.group_column(groups), _rows_of(topics, groups)
    if "differences" not in groups:
        return Finding(f"What differs by {column}", [], _untested("groups"))
    found = [x for x in groups["differences"] if _is_subject(rows, x["topic"])]
    found.sort(key=lambda x: x["others"] - x["share"])
    remarks = (
        f"is {percent(x['share'])} for {x['group']}, and {percent(x['others'])} for the rest"
        for x in found
    )
    points = [_point(rows, x["topic"], text) for x, text in zip(found, remarks, strict=True)]
    points = _of_level(topics, groups, points)
    if "topics" in groups:
        return Finding(f"Themes that differ by {column}", points, CORRECTED) if points else None
    note = CORRECTED if points else "No group differs by more than chance would explain."
    return Finding(f"What differs by {column}", points, note)


def _untested(what: str) -> str:
    return (
        f"An earlier release stored these {what} without tests. "
        "`rltm edit DIR --input TEXTS --out DIR2` adds them."
    )


def _weak(topics: Sequence[Topic], overview: Overview) -> Finding:
    def remark(topic: Topic) -> str:
        if not topic.size:
            return "is no text's main topic"
        return "" if topic.support is None else f"has a support of {topic.support:.0%}"

    weak = [k for k, topic in enumerate(topics) if topic.weak and not topic.is_other]
    points = [_point(topics, k, remark(topics[k])) for k in weak]
    n_untested = sum(topic.support is None for topic in topics)
    if n_untested == len(topics) and overview.changes:
        note = "Every topic was made after the fit, so support does not apply."
    elif overview.finished_seeds == 1:
        note = "The model ran once, so nothing shows which topics would come back."
    else:
        note = "Other texts of this kind may divide differently." if points else "No topic is weak."
        if n_untested:
            note += f" Support does not apply to {_n(n_untested, 'topic')} made after the fit."
    return Finding("What is weak", points, note)


def unfit(topics: Sequence[Topic], overview: Overview) -> Finding:
    if not (fits := overview.fits):
        note = (
            "This was not measured. It needs a model with embeddings, and the texts themselves: "
            "`rltm edit DIR --input TEXTS --out DIR2` measures it."
        )
        return Finding("What fits no topic", [], note)
    share = fits["unfit"] / sum(topic.size for topic in topics)
    verb = "is" if fits["unfit"] == 1 else "are"
    point = Point(
        None,
        _n(fits["unfit"], overview.unit),
        f"({percent(share)}) {verb} unlike what the model knows",
    )
    note = (
        f"Expect {fits['expected']:.0%} of new texts from the same source, and fewer of those that "
        "the model learned from. They count towards their nearest topic's share, and not its trend."
    )
    return Finding("What fits no topic", [point], note)
