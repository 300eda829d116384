"""What a reader should learn first, in sentences. The page, workbook and command share them."""

from collections.abc import Iterator
from typing import NamedTuple

from rltm_jax.describe.privacy import withheld_topics
from rltm_jax.describe.tables import UNFIT
from rltm_jax.inference.fitted_model import FittedModel
from rltm_jax.inference.overview import Breakdown, Comparison, Update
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

    def lines(self) -> list[str]:
        lines = [f"{x.subject} {x.remark}. {x.evidence}".strip() for x in self.points]
        return [*lines, self.note] if self.note else lines


def findings(model: FittedModel) -> list[Finding]:
    """Those that have news."""
    overview = model.overview
    themes = overview.themes or []
    absent = [Statement(None, x["name"], "is absent from the texts") for x in themes if x["absent"]]
    found = [
        Finding("Do not trust these topics", [], overview.doubt or ""),
        Finding("These documents are long", [], overview.advice or ""),
        Finding("The largest themes", list(_largest_parents(model))[:LARGEST]),
        Finding("The largest topics", list(_largest(model))[:LARGEST]),
        since_last_file(model),
        *_compared(model),
        audited(model),
        Finding("Your themes", absent),
        _weak(model),
        unfit(model),
    ]
    return [finding for finding in found if finding and finding.lines()]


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
    notes = ["A topic's share is the part of the texts whose main topic it is."]
    if overview.is_weighted:
        notes.append(f"Texts are weighted by {overview.columns.get('weight', 'their weights')}.")
    if overview.unit == "passage":
        notes.append("A document is divided among its passages' topics by their lengths.")
    parts = [part for part in (overview.time, *overview.groups) if part]
    if not parts or "caveat" in parts[0]:
        return " ".join(notes + [part["caveat"] for part in parts[:1]])
    columns = " and ".join(x.get("column", overview.columns.get("time", "time")) for x in parts)
    about = "the topics as fitted, which no audit has corrected"
    if parts[0]["is_audited"]:
        about = "a person's codes, since the audit has corrected them"
    notes.append(
        f"Topics that are not weak were compared by {columns}, and only clear results are stated. "
        "If texts are independent, the chance that any of them is a fluke is under 5%. They are "
        f"about {about}."
    )
    return " ".join(notes)


def _point(model: FittedModel, k: int, remark: str, evidence: str = "") -> Statement:
    return Statement(k, f"{k} · {shortened(model.topics[k].name, 80)}", remark, evidence)


def _subjects(model: FittedModel) -> list[int]:
    """The topics that a finding may speak of, the largest first."""
    withheld = withheld_topics(model)
    shown = [k for k, topic in enumerate(model.topics) if not topic.is_other and k not in withheld]
    return sorted(shown, key=lambda k: -model.topics[k].share)


def _largest_parents(model: FittedModel) -> Iterator[Statement]:
    for name, topics, _, share in parents_of(model.topics):
        if len(topics) > 1 or not model.topics[topics[0]].is_other:
            remark = f"has {percent(share)}, in {counted(len(topics), 'topic')}"
            yield Statement(None, name, remark, share=share)


def _largest(model: FittedModel) -> Iterator[Statement]:
    audit = model.overview.audit
    miscounted = _miscounted(model)
    for k in _subjects(model):
        remark = f"has {percent(model.topics[k].share)}"
        if audit and k in miscounted:
            remark += f", or about {percent(audit['share'][k])} by the audit"
        if model.topics[k].weak:
            remark += ", and is weak"
        yield _point(model, k, remark)._replace(share=model.topics[k].share)


def _evidence(comparison: Comparison, first: str, second: str, is_audited: bool = False) -> str:
    """`first` and `second` name its two sides."""
    if comparison["low"] is None or comparison["high"] is None:
        return ""
    figures = comparison["difference"], comparison["low"], comparison["high"]
    difference, low, high = (f"{100 * x:+.1f}".replace("-", "−") for x in figures)
    text = f"{difference} points (95% interval {low} to {high})"
    if comparison["adjusted_for"]:
        text += f", adjusted for {' and '.join(comparison['adjusted_for'])}"
    if is_audited:
        text += ", corrected by the audit"
    text += f"; n = {comparison['sizes'][0]:,} {first}, {comparison['sizes'][1]:,} {second}."
    if comparison["confounded_with"]:
        text += f" It cannot be told apart from {' and '.join(comparison['confounded_with'])}."
    return text


def _claims(comparisons: list[Comparison]) -> list[Comparison]:
    """The largest first. A change in the mix goes by what it seemed to be."""

    def size(claim: Comparison) -> float:
        first, second = claim["shares"]
        return abs(first - second if claim["change"] == "mix" else claim["difference"])

    return sorted((x for x in comparisons if x["change"]), key=size, reverse=True)


def _cause(claim: Comparison) -> str:
    columns = " and ".join(claim["adjusted_for"])
    return f", mostly because the mix of {columns} changed" if claim["change"] == "mix" else ""


def _statement(model: FittedModel, part: Breakdown, claim: Comparison) -> Statement | None:
    """After an audit it gives no shares, since the model's own are not what was compared."""
    first, second = claim["shares"]
    if "since" in claim:
        remark = "rose" if first > second else "fell"
        if "group" in claim:
            remark += f" within {claim['group']},"
        if part["is_audited"]:
            remark += f" from before {claim['since']} to since"
        else:
            remark += f" from {percent(second)} before {claim['since']} to {percent(first)} since"
        remark += _cause(claim)
        evidence = _evidence(claim, "since", "before", part["is_audited"])
    else:
        remark = f"is {percent(first)} for {claim['group']}, and {percent(second)} for the rest"
        if part["is_audited"]:
            remark = f"is more common for {claim['group']} than for the rest"
        evidence = _evidence(claim, "there", "in the rest", part["is_audited"])

    k = claim["topic"]
    if k is None:
        return Statement(None, UNFIT, remark, evidence)
    # An audit that could not correct these comparisons may still have shown a topic miscounted.
    wrong = [] if part["is_audited"] else [j for j in _miscounted(model) if j < len(model.topics)]
    if "topics" not in part:
        is_shown = not model.topics[k].is_other and k not in wrong
        return _point(model, k, remark, evidence) if is_shown else None
    parent = model.topics[part["topics"][k]].parent  # a lone topic has its own finding
    if parent and parent not in (model.topics[j].parent for j in wrong):
        return Statement(None, parent, remark, evidence)
    return None


def _compared(model: FittedModel) -> list[Finding]:
    """Trends, trends within groups, changes in the mix, and differences; the parents' first."""
    time = model.overview.columns.get("time", "time")
    rose_and_fell = f"What rose and fell, by {time}"
    boxes: dict[str, list[Statement]] = {rose_and_fell: []}
    for whole in (model.overview.time, *model.overview.groups):
        if not whole or "caveat" in whole:
            continue
        for part in [whole["parents"], whole] if "parents" in whole else [whole]:
            within = [x for x in part.get("trends", []) if x["change"] != "mix"]
            for claim in _claims(within) + _claims(part["comparisons"]):
                if "column" not in part:
                    is_mix = claim["change"] == "mix"
                    heading = f"Changes in the mix, by {time}" if is_mix else rose_and_fell
                elif "since" in claim:
                    heading = f"Where it changed, by {time} within {part['column']}"
                else:
                    heading = f"What differs by {part['column']}"
                if statement := _statement(model, part, claim):
                    boxes.setdefault(heading, []).append(statement)
    return [Finding(heading, points) for heading, points in boxes.items()]


def since_last_file(model: FittedModel) -> Finding | None:
    overview = model.overview
    if not (update := overview.update):
        return None
    new = [
        _point(model, k, f"is new{_present_share(model, k, 'with')}")
        for k in renumbered(update["new"], overview.changes[update["n_changes"] :])
    ]
    changed = list(_changed_topics(model, update))
    notes = [] if new else ["There is no new theme."]
    if len({file["is_weighted"] for file in overview.files[-2:]}) > 1:
        notes.append("Only one of the two files has weights, so their shares are not compared.")
    elif not changed:
        notes.append("No topic has clearly grown or faded. Weak ones are not tested.")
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
    for claim in _claims(update["comparisons"]):
        old = claim["topic"]
        today = [] if old is None else renumbered([old], edits)
        if not today or model.topics[today[0]].is_other:
            continue
        after, before = claim["shares"]
        remark = ("grew" if after > before else "faded") + _cause(claim)
        evidence = _evidence(claim, "now", f"in {update['since']}")
        if len(today) > 1 or today[0] in renumbered(set(range(n_topics)) - {old}, edits):
            yield Statement(None, claim["name"], f"{remark}, before it was edited", evidence)
        elif "caveat" in update:
            yield _point(model, today[0], f"{remark} from {percent(before)} to {percent(after)}")
        else:
            yield _point(
                model, today[0], remark + _present_share(model, today[0], "and now has"), evidence
            )


def _present_share(model: FittedModel, k: int, link: str) -> str:
    share = model.overview.files[-1]["shares"][k]
    return "" if share is None else f", {link} {percent(share)}"


def _miscounted(model: FittedModel) -> list[int]:
    """The codes whose counts lie outside an audit's intervals, the worst first."""
    if not (audit := model.overview.audit):
        return []
    figures = enumerate(zip(audit["low"], audit["counted"], audit["high"], strict=True))
    wrong = [k for k, (low, count, high) in figures if not low - 1e-9 <= count <= high + 1e-9]
    return sorted(wrong, key=lambda k: -abs(audit["share"][k] - audit["counted"][k]))


def audited(model: FittedModel) -> Finding | None:
    """Its points are the codes that the model counts wrongly."""
    if not (audit := model.overview.audit):
        return None
    points = []
    for k in _miscounted(model):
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


def _weak(model: FittedModel) -> Finding | None:
    points = []
    for k in _subjects(model):
        topic = model.topics[k]
        if topic.weak:
            remark = "is weak" if topic.support is None else f"has a support of {topic.support:.0%}"
            points.append(_point(model, k, remark if topic.size else "is no text's main topic"))
    note = "Other texts of this kind may divide differently, so no finding rests on these."
    return Finding("What is weak", points, note) if points else None


def unfit(model: FittedModel) -> Finding | None:
    fits = model.overview.fits
    n_texts = sum(topic.size for topic in model.topics)
    if not fits or fits["unfit"] < MANY_UNFIT * fits["expected"] * n_texts:
        return None
    note = (
        f"{percent(fits['unfit'] / n_texts)} of the {model.overview.unit}s ({fits['unfit']:,}) fit "
        f"no topic, and count towards their nearest. Up to {fits['expected']:.0%} is usual."
    )
    return Finding("What fits no topic", [], note)
