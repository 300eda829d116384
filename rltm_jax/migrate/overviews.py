"""The overview of a model of formats 1 to 3, as today's."""

from typing import Any

Stored = dict[str, Any]
CAVEAT = (
    "An earlier release stored these as mean proportions, with 90% intervals, so they give no "
    "findings. `rltm edit DIR --input TEXTS --out DIR2` counts them afresh."
)


def upgrade_overview(stored: Stored, topics: list[Stored]) -> tuple[Stored, list[Stored]]:
    """Also the topics, whose shares were mean proportions. Breakdowns keep their figures."""
    overview = dict(stored)
    documents = overview["documents"] = dict(stored["documents"])
    if "passages" in documents:
        documents["boilerplate"] = documents.pop("passages")
    # A model without text once kept the rows and ids of its quotes.
    topics = [x | {"typical": [quote for quote in x["typical"] if quote["text"]]} for x in topics]
    sizes = [topic["size"] for topic in topics]
    # The sizes of a model of passages count those, and tell neither their lengths nor documents.
    n_records = documents.get("cut_from", documents["read"])
    per_unit = n_records / documents["read"]
    if "cut_from" not in documents:
        topics = [topic | {"share": topic["size"] / sum(sizes)} for topic in topics]
    overview["topic_texts"] = [round(size * per_unit) for size in sizes]
    overview["flags"] = _flags(stored)
    overview["files"] = _files(stored, sizes, per_unit)

    if "time" in stored:
        overview["time"] = _breakdown(stored["time"], None)
    first = [overview.pop("group")] if "group" in stored else []
    column = stored.get("columns", {}).get("group", "group")
    overview["groups"] = [
        _breakdown(part, part.get("column", column)) for part in first + stored.get("groups", [])
    ]
    overview["changes"] = [dict(change) for change in stored.get("changes", [])]
    for change in overview["changes"]:
        if change["kind"] == "edit":
            change.setdefault("dropped_names", ["a topic"] * change["mapping"].count([]))
    if "update" in stored:
        overview["update"] = _update(stored, topics)
    return overview, topics


def _flags(stored: Stored) -> Stored:
    """The columns that later commands repeat were once kept apart."""
    columns = stored.get("columns", {})
    flags = {f"{role}_column": columns[role] for role in ("time", "id", "label") if role in columns}
    if "group" in columns and not stored.get("flags", {}).get("stack"):
        flags["group_column"] = [columns["group"]]
    return flags | stored.get("flags", {})


def _files(stored: Stored, sizes: list[int], per_unit: float) -> list[Stored]:
    """They counted only the texts that fit a topic."""
    only = {"names": [stored.get("source") or "the fit"], "counts": [[size] for size in sizes]}
    files = stored.get("files", only)
    found = []
    for place, name in enumerate(files["names"]):
        counts = [of_topic[place] for of_topic in files["counts"]]
        total = files["totals"][place] if "totals" in files else sum(filter(None, counts))
        file = {
            "name": name,
            "digest": files["digests"][place] if "digests" in files else None,
            "size": max(total * per_unit, 1),
            "is_weighted": False,
            "shares": [None if count is None else count / max(total, 1) for count in counts],
            "counts": counts,
        }
        found.append(file)
    return found


def _breakdown(part: Stored, column: str | None) -> Stored:
    found = {name: part[name] for name in ("names", "sizes", "left_out", "low", "high")}
    found["shares"] = part["mean"]
    found["counts"] = [[None] * len(row) for row in part["mean"]]
    found["words"] = part.get("words", [])
    found["is_audited"] = False
    found["caveat"] = CAVEAT
    n_topics = len(part["mean"])
    if column is None:
        found["places"] = part["places"]
        found["period"] = part.get("period", "")
        found["is_partial"] = False
        found["comparisons"] = [
            _comparison(k, n_topics, x["after"], x["before"], x["p"], x["change"])
            | {"since": x["since"]}
            for k, x in enumerate(part.get("trends", []))
        ]
    else:
        found["column"] = column
        found["comparisons"] = [
            _comparison(x["topic"], n_topics, x["share"], x["others"], x["p"], "rose")
            | {"group": x["group"]}
            for x in part.get("differences", [])
        ]
    if "parents" in part:
        found["parents"] = _breakdown(part["parents"], column) | {
            "topics": part["parents"]["topics"]
        }
    return found


def _comparison(
    topic: int, n_topics: int, share: float, other: float, p: float, change: str | None
) -> Stored:
    return {
        "topic": topic if topic < n_topics else None,
        "shares": [share, other],
        "sizes": [None, None],
        "counts": [None, None],
        "difference": share - other,
        "low": None,
        "high": None,
        "p": p,
        "change": change,
        "adjusted_for": [],
        "confounded_with": [],
    }


def _update(stored: Stored, topics: list[Stored]) -> Stored:
    """Each later edit had renumbered it."""
    update = stored["update"]
    comparisons = [
        _comparison(k, len(topics), x["after"], x["before"], x["p"], x["change"])
        | {"name": " and ".join(topics[part]["name"] for part in x.get("parts", [k]))}
        for k, x in enumerate(update["shifts"])
    ]
    return {
        "since": update["since"],
        "n_changes": len(stored.get("changes", [])),
        "new": update["new"],
        "recoded": None,
        "caveat": "An earlier release compared these shares among the old topics' texts alone.",
        "comparisons": comparisons,
    }
