"""What a reader should learn first, in sentences. The page, workbook and command share them."""

from collections.abc import Iterator
from typing import NamedTuple

from rltm_jax.describe.comparisons import LEAST_SIDE
from rltm_jax.describe.privacy import withheld_topics
from rltm_jax.describe.tables import UNFIT, row_names
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.overview import Audit, Breakdown, Comparison, Update
from rltm_jax.inference.topic_table import OTHER, parents_of
from rltm_jax.report.changes import renumbered
from rltm_jax.report.drawing import counted, percent, shortened

LARGEST = 6  # topics or parents that are listed
MANY_UNFIT = 1.5  # times the expected share, from which they are news


class Statement(NamedTuple):
    topic: int | None
    subject: str
    remark: str
    evidence: str = ""
    share: float | None = None  # which the page draws as a bar


class Finding(NamedTuple):
    heading: str
    points: list[Statement]
    note: str = ""
    is_news: bool = True  # the page gives the others no box

    def lines(self) -> list[str]:
        lines = [f"{x.subject} {x.remark}. {x.evidence}".strip() for x in self.points]
        return [*lines, self.note] if self.note else lines


def findings(model: FittedModel) -> list[Finding]:
    overview = model.overview
    found = [
        Finding("Do not trust these topics", [], overview.doubt) if overview.doubt else None,
        Finding("These documents are long", [], overview.advice) if overview.advice else None,
        _largest_parents(model),
        _largest(model),
        since_last_file(model),
        *_trends(model),
        *_groups(model),
        audited(model),
        _themes(model),
        _weak(model),
        unfit(model),
    ]
    return [finding for finding in found if finding]


def headline(model: FittedModel) -> str:
    tally = model.overview.documents
    line = counted(len(model.topics), "topic")
    if parents := parents_of(model.topics):
        line += f" under {counted(len(parents), 'theme')}"
    line += f" in {counted(tally['read'] - tally['blank'], model.overview.unit)}"
    return f"{line} of {counted(tally['cut_from'], 'text')}" if "cut_from" in tally else line


def how_to_read(model: FittedModel) -> str:
    """What holds for all findings."""
    overview = model.overview
    note = "A topic's share is the part of the texts whose main topic it is"
    if overview.is_weighted:
        note += f", weighted by {overview.columns.get('weight', 'their weights')}"
    note += "."
    if overview.unit == "passage":
        note += " A document is divided among its passages' topics by their lengths."
    parts = [x for x in (overview.time, *overview.groups) if x and not x.get("caveat")]
    if parts:
        note += (
            " If texts are independent, the chance that any trend or difference here is a fluke is "
            "under 5%. "
        )
        if parts[0]["is_audited"]:
            note += "They are corrected by the audit, and so are about a person's codes."
        else:
            note += "They are about the topics as fitted, which no audit has corrected."
    return note


def _point(model: FittedModel, k: int, remark: str, evidence: str = "") -> Statement:
    return Statement(k, f"{k} · {shortened(model.topics[k].name, 80)}", remark, evidence)


def _largest_parents(model: FittedModel) -> Finding | None:
    points = []
    for parent in parents_of(model.topics):
        remark = f"has {percent(parent.share)}"
        if len(parent.topics) > 1:
            remark += f", in {len(parent.topics)} topics"
        elif model.topics[parent.topics[0]].is_other:
            continue
        points.append(Statement(None, parent.name, remark, share=parent.share))
    return Finding("The largest themes", points[:LARGEST]) if points else None


def _largest(model: FittedModel) -> Finding:
    audit = model.overview.audit
    withheld = withheld_topics(model)
    points = []
    for k, topic in sorted(enumerate(model.topics), key=lambda pair: -pair[1].share):
        remark = f"has {percent(topic.share)}"
        if topic.weak:
            remark += ", and is weak"
        if audit and k in _miscounted(audit):
            remark += f", or about {percent(audit['share'][k])} by the audit"
        if not topic.is_other and k not in withheld:
            points.append(_point(model, k, remark)._replace(share=topic.share))
    return Finding("The largest topics", points[:LARGEST])


def _evidence(comparison: Comparison, first: str, second: str, is_audited: bool = False) -> str:
    """`first` and `second` name its two sides."""
    low, high = comparison["low"], comparison["high"]
    if low is None or high is None:
        return ""
    digits = 1 if min(abs(low), abs(high)) < 0.0095 or abs(comparison["difference"]) < 0.095 else 0

    def points(share: float) -> str:
        return f"{100 * share:+.{digits}f}".replace("-", "−")

    text = (
        f"{points(comparison['difference'])} points (95% interval {points(low)} to {points(high)})"
    )
    if comparison["adjusted_for"]:
        text += f", adjusted for {' and '.join(comparison['adjusted_for'])}"
    if is_audited:
        text += ", corrected by the audit"
    n_first, n_second = comparison["sizes"]
    text += f"; n = {n_first:,} {first}, {n_second:,} {second}."
    if comparison["confounded_with"]:
        text += f" It cannot be told apart from {' and '.join(comparison['confounded_with'])}."
    return text


def _size(comparison: Comparison) -> float:
    first, second = comparison["shares"]
    return abs(first - second if comparison["change"] == "mix" else comparison["difference"])


def _claims(
    model: FittedModel, part: Breakdown, comparisons: list[Comparison], is_mix: bool = False
) -> Iterator[tuple[Comparison, Statement]]:
    """The claims that may be stated, the largest first, each with its subject."""
    audit = model.overview.audit
    hidden = []  # what the audit found miscounted, if it could not correct these comparisons
    if audit and not part["is_audited"]:
        hidden = [k for k in _miscounted(audit) if k < len(model.topics)]
    for comparison in sorted(comparisons, key=_size, reverse=True):
        if not comparison["change"] or (comparison["change"] == "mix") != is_mix:
            continue
        k = comparison["topic"]
        if k is None:
            yield comparison, Statement(None, UNFIT, "")
        elif "topics" in part:
            parent = model.topics[part["topics"][k]].parent  # a lone topic has its own finding
            if parent and not any(model.topics[j].parent == parent for j in hidden):
                yield comparison, Statement(None, row_names(model.topics, part)[k], "")
        elif not model.topics[k].is_other and k not in hidden:
            yield comparison, _point(model, k, "")


def claimed_trends(model: FittedModel) -> dict[int | None, str | None]:
    """From a topic to "rose" or "fell"."""
    time = model.overview.time
    claims = _claims(model, time, time["comparisons"]) if time and "caveat" not in time else ()
    return {comparison["topic"]: comparison["change"] for comparison, _ in claims}


def _levels(part: Breakdown) -> list[Breakdown]:
    return [part["parents"], part] if "parents" in part else [part]


def _cause(comparison: Comparison) -> str:
    if comparison["change"] != "mix":
        return ""
    return f", mostly because the mix of {' and '.join(comparison['adjusted_for'])} changed"


def _trend(part: Breakdown, comparison: Comparison, point: Statement) -> Statement:
    after, before = comparison["shares"]
    remark = "rose" if after > before else "fell"
    if "group" in comparison:
        remark += f" within {comparison['group']},"
    if part["is_audited"]:  # the model's own shares are not what was compared
        remark += f" from before {comparison['since']} to since"
    else:
        remark += f" from {percent(before)} before {comparison['since']} to {percent(after)} since"
    remark += _cause(comparison)
    evidence = _evidence(comparison, "since", "before", part["is_audited"])
    return point._replace(remark=remark, evidence=evidence)


def _weak_aside(model: FittedModel) -> str:
    return ", weak ones aside," if any(topic.weak for topic in model.topics) else ""


def _trends(model: FittedModel) -> Iterator[Finding]:
    if not (time := model.overview.time):
        return
    column = model.overview.columns.get("time", "time")
    heading = f"What rose and fell, by {column}"
    if caveat := time.get("caveat"):
        yield Finding(heading, [], caveat, is_news=False)
        return

    def points(
        parts: list[Breakdown], within: bool = False, is_mix: bool = False
    ) -> list[Statement]:
        return [
            _trend(part, *claim)
            for part in parts
            for claim in _claims(model, part, part["trends" if within else "comparisons"], is_mix)
        ]

    if changed := points(_levels(time)):
        yield Finding(heading, changed)
    elif time["comparisons"]:
        note = f"By {column}, no topic{_weak_aside(model)} has clearly risen or fallen."
        yield Finding(heading, [], note, is_news=False)
    else:
        note = f"No trend is tested: that takes {LEAST_SIDE} texts on each side of some period."
        yield Finding(heading, [], note, is_news=False)
    for groups in model.overview.groups:
        if changed := points([groups], within=True):
            yield Finding(f"Where it changed, by {column} within {groups['column']}", changed)
    if mixed := points(_levels(time), is_mix=True):
        note = "The small print has what is left of each change, like for like."
        yield Finding(f"Changes in the mix, by {column}", mixed, note)


def _groups(model: FittedModel) -> Iterator[Finding]:
    for groups in model.overview.groups:
        heading = f"What differs by {groups['column']}"
        if caveat := groups.get("caveat"):
            yield Finding(heading, [], "" if model.overview.time else caveat, is_news=False)
            continue
        points = []
        for part in _levels(groups):
            for comparison, point in _claims(model, part, part["comparisons"]):
                share, rest = map(percent, comparison["shares"])
                remark = f"is {share} for {comparison['group']}, and {rest} for the rest"
                if part["is_audited"]:
                    remark = f"is more common for {comparison['group']} than for the rest"
                evidence = _evidence(comparison, "there", "in the rest", part["is_audited"])
                points.append(point._replace(remark=remark, evidence=evidence))
        note = f"By {groups['column']}, no topic{_weak_aside(model)} clearly differs."
        yield Finding(heading, points) if points else Finding(heading, [], note, is_news=False)


def since_last_file(model: FittedModel) -> Finding | None:
    overview = model.overview
    if not (update := overview.update):
        return None
    last = overview.files[-1]
    new = []
    for k in renumbered(update["new"], overview.changes[update["n_changes"] :]):
        share = last["shares"][k]
        new.append(
            _point(model, k, "is new" if share is None else f"is new, with {percent(share)}")
        )
    changed = list(_changed_topics(model, update))
    notes = [] if new else ["There is no new theme."]
    if len({file["is_weighted"] for file in overview.files[-2:]}) > 1:
        notes.append("Only one of the two files has weights, so their shares are not compared.")
    elif not changed:
        notes.append(f"No topic{_weak_aside(model)} has clearly grown or faded.")
    elif "caveat" in update:
        notes.append(update["caveat"])
    if update["recoded"]:
        notes.append(
            "The earlier model codes both files in this comparison. The update then gave "
            f"{counted(update['recoded'], overview.unit)} another of the old topics."
        )
    return Finding(f"Since {update['since']}", new + changed, " ".join(notes))


def _changed_topics(model: FittedModel, update: Update) -> Iterator[Statement]:
    """One that has since been merged or split goes by the name that it had."""
    edits = [x for x in model.overview.changes[update["n_changes"] :] if "mapping" in x]
    n_topics = len(edits[0]["mapping"] if edits else model.topics)
    for comparison in sorted(update["comparisons"], key=_size, reverse=True):
        old = comparison["topic"]
        today = [] if old is None else renumbered([old], edits)
        if not comparison["change"] or not today or model.topics[today[0]].is_other:
            continue
        after, before = comparison["shares"]
        remark = "grew" if after > before else "faded"
        remark += _cause(comparison)
        evidence = _evidence(comparison, "now", f"in {update['since']}")
        if len(today) > 1 or today[0] in renumbered(set(range(n_topics)) - {old}, edits):
            yield Statement(None, comparison["name"], f"{remark}, before it was edited", evidence)
            continue
        if "caveat" in update:
            remark += f" from {percent(before)} to {percent(after)}"
        elif (share := model.overview.files[-1]["shares"][today[0]]) is not None:
            remark += f", and now has {percent(share)}"
        yield _point(model, today[0], remark, evidence)


def _miscounted(audit: Audit) -> list[int]:
    """The codes whose counts lie outside the audit's intervals, the worst first."""
    wrong = [
        k
        for k, count in enumerate(audit["counted"])
        if not audit["low"][k] - 1e-9 <= count <= audit["high"][k] + 1e-9
    ]
    return sorted(wrong, key=lambda k: -abs(audit["share"][k] - audit["counted"][k]))


def audited(model: FittedModel) -> Finding | None:
    """Its points are the codes that the model counts wrongly."""
    if not (audit := model.overview.audit):
        return None
    points = []
    for k in _miscounted(audit):
        share, low, high = (percent(x[k]) for x in (audit["share"], audit["low"], audit["high"]))
        remark = f"has about {share} ({low} to {high})"
        if k >= len(model.topics):
            name = audit["new_names"][k - len(model.topics)]
            if name.casefold() != OTHER.casefold():
                points.append(Statement(None, name, f"{remark}, and the model lacks it"))
        elif not model.topics[k].is_other:
            remark += f", and not the model's {percent(audit['counted'][k])}"
            points.append(_point(model, k, remark))
    texts = counted(audit["n_texts"], model.overview.unit)
    if audit["source"]:
        texts += f" of {audit['source']}"
    right, low, high = map(percent, audit["accuracy"])
    note = (
        f"In a random sample of {audit['n_coded']:,} of the {texts}, the main topic was right for "
        f"{right} (95% interval {low} to {high})."
    )
    if n_blank := audit.get("n_blank"):
        note += f" The intervals allow for any code of the {n_blank:,} more that were left blank."
    if model.overview.is_weighted:
        note += " The audit's own shares are not weighted."
    return Finding("What the audit found", points, note)


def _themes(model: FittedModel) -> Finding | None:
    if not (given := model.overview.themes):
        return None
    absent = [
        Statement(None, x["name"], "is absent, and has no topic") for x in given if x["absent"]
    ]
    note = (
        f"{len(given) - len(absent)} of {counted(len(given), 'theme')} had texts when the model "
        "was fitted, and got a topic of that name."
    )
    return Finding("Your themes", absent, note, is_news=bool(absent))


def _weak(model: FittedModel) -> Finding:
    withheld = withheld_topics(model)
    points = []
    for k, topic in enumerate(model.topics):
        if topic.weak and not topic.is_other and k not in withheld:
            remark = "is weak" if topic.support is None else f"has a support of {topic.support:.0%}"
            points.append(_point(model, k, remark if topic.size else "is no text's main topic"))
    n_untested = sum(topic.support is None for topic in model.topics)
    if n_untested == len(model.topics) and model.overview.changes:
        note = "Every topic was made after the fit, so support does not apply."
    elif model.overview.finished_seeds == 1:
        note = "The model ran once, so nothing shows which topics would come back."
    else:
        note = "No topic is weak."
        if points:
            note = (
                f"Weak topics: {len(points)} of {len(model.topics)}. Other texts of this kind may "
                "divide differently, so no finding rests on these."
            )
        if n_untested:
            note += f" Support does not apply to {counted(n_untested, 'topic')} made after the fit."
    return Finding("What is weak", points, note, is_news=bool(points))


def unfit(model: FittedModel) -> Finding | None:
    if not (fits := model.overview.fits):
        return None
    share = fits["unfit"] / sum(topic.size for topic in model.topics)
    note = (
        f"{percent(share)} of the {model.overview.unit}s ({fits['unfit']:,}) fit no topic, and "
        f"count towards their nearest. Up to {fits['expected']:.0%} is usual."
    )
    if not fits["unfit"]:
        note = f"Every {model.overview.unit} fits a topic."
    return Finding("What fits no topic", [], note, share >= MANY_UNFIT * fits["expected"])
