"""What a model records beside its topics, for the report. It loads nothing heavy.

The records within are typed dictionaries, since they are stored as the JSON that they are.
"""

import dataclasses
from typing import Any, Literal, NotRequired, TypedDict

Table = list[list[float]]  # [topics, periods or groups]


class Figures(TypedDict, total=False):
    kind: str  # of final model
    seed: int
    seed_instability: float
    seed_document_instability: float
    # The rest hold for the texts that are described.
    npmi: float
    npmi_strict: float
    diversity: float
    quality: float
    inverse_rbo: float
    weak_topics: list[int]
    # With labels, `metrics.alignment` adds its own.
    ari: float
    nmi: float


class Shift(TypedDict):
    """A test of whether a topic's share changed."""

    before: float
    after: float
    p: float
    change: Literal["rose", "fell"] | None
    since: NotRequired[str]  # the period, in a trend
    parts: NotRequired[list[int]]  # the topics that it has since been split into


class Difference(TypedDict):
    topic: int
    group: str
    share: float
    others: float
    p: float


class Breakdown(TypedDict):
    """The topics' shares by period or group. Format 1 has neither words nor tests."""

    names: list[str]
    sizes: list[int]
    left_out: int
    mean: Table
    low: Table
    high: Table
    words: NotRequired[list[list[list[str]]]]
    places: NotRequired[list[float]]  # in time
    period: NotRequired[str]
    trends: NotRequired[list[Shift]]
    column: NotRequired[str]  # of the groups
    differences: NotRequired[list[Difference]]
    # The same for the upper level. Its `topics` has a topic of each parent, in the tables' order.
    parents: NotRequired["Breakdown"]
    topics: NotRequired[list[int]]


class Labels(TypedDict):
    names: list[str]
    counts: list[list[int]]  # [topics, labels]
    left_out: int


class Unfit(TypedDict):
    unfit: int
    expected: float


class Theme(TypedDict):
    name: str
    description: str
    absent: bool


class Removal(TypedDict):
    kind: str
    example: str
    texts: int


class Files(TypedDict):
    """Those that the model has learned from. Format 2 has only names and counts."""

    names: list[str]
    counts: list[list[int | None]]  # [topics, files] of fitting texts; None where it is not known
    totals: list[int]
    digests: list[str | None]


class Update(TypedDict):
    since: str  # the name of the file before
    new: list[int]
    shifts: list[Shift]
    totals: NotRequired[list[int]]  # of texts in the old topics, before and after


class Move(TypedDict):
    texts: int
    before: str  # the topics' names
    after: str


class Change(TypedDict):
    """Its topics have the numbers of its own time."""

    kind: Literal["edit", "update", "teach"]
    summary: str
    mapping: NotRequired[list[list[int]]]  # the new topics for each old one
    dropped_names: NotRequired[list[str]]
    merge: NotRequired[list[list[int]]]
    split: NotRequired[dict[str, int]]
    drop: NotRequired[list[int]]
    n_topics: NotRequired[int | None]
    ban: NotRequired[list[str]]
    parents: NotRequired[int | None]
    new: NotRequired[list[int]]
    grew: NotRequired[list[int]]
    faded: NotRequired[list[int]]
    moves: NotRequired[list[Move]]  # the largest


class Audit(TypedDict):
    """Each list but the first has a figure for each topic, and then for each of `new_names`."""

    accuracy: list[float]  # and the two ends of its interval
    source: str | None  # the name and digest of the texts
    digest: str | None
    n_texts: int
    n_coded: int
    new_names: list[str]  # codes of the sample that the model lacks
    counted: list[float]  # the share of texts that the model gives the code
    share: list[float]
    low: list[float]
    high: list[float]
    precision: list[float | None]
    recall: list[float | None]


class CountChoice(TypedDict):
    """How the number of topics was chosen. Each list has a figure for each count."""

    counts: list[int]
    stability: list[float]
    quality: list[float]
    separation: NotRequired[list[float]]
    score: list[float]
    chosen: int
    reason: str
    method: NotRequired[str]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Overview:
    # Of the fit.
    final: Figures
    finished_seeds: int
    curves: dict[str, Any]  # the epochs, and each metric's mean, low and high
    encoder: str | None = None
    topic_counts: CountChoice | None = None
    themes: list[Theme] | None = None
    doubt: str | None = None  # why no topic is to be trusted
    advice: str | None = None  # on how to fit these texts better
    # Of the model as it is.
    vocabulary_size: int = 0
    map: Table | None = None
    tree: Table | None = None
    files: Files | None = None
    changes: list[Change] = dataclasses.field(default_factory=list)
    audit: Audit | None = None
    flags: dict[str, Any] = dataclasses.field(default_factory=dict)  # that later commands repeat
    # Of the texts that it describes.
    documents: dict[str, Any]  # how many were read, trained on and set aside
    digest: str | None = None
    removed: list[Removal] | None = None  # by cleaning, most often
    source: str | None = None
    columns: dict[str, Any] = dataclasses.field(default_factory=dict)  # their names, by role
    fits: Unfit | None = None
    coded: list[int] | None = None  # the texts that have each topic among their codes
    update: Update | None = None
    time: Breakdown | None = None
    groups: list[Breakdown] = dataclasses.field(default_factory=list)  # one for each column
    label: Labels | None = None

    @property
    def unit(self) -> str:
        """What the model's sizes count."""
        return "passage" if "cut_from" in self.documents else "text"

    def group_column(self, breakdown: Breakdown) -> str:
        return breakdown.get("column") or self.columns.get("group", "group")

    def to_stored(self) -> dict[str, Any]:
        """The first breakdown by group keeps the name that it had when there was only one."""
        stored = vars(self) | {"group": next(iter(self.groups), None), "groups": self.groups[1:]}
        return {name: x for name, x in stored.items() if x or name == "encoder"}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Overview":
        fields = dict(stored)
        first = [fields.pop("group")] if "group" in fields else []
        return cls(**fields | {"groups": first + fields.get("groups", [])})

    def __getitem__(self, name: str) -> Any:
        """Programs written for earlier releases read it as its stored form."""
        return self.to_stored()[name]
