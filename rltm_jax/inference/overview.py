"""What a model records beside its topics, for the report. It loads nothing heavy.

The records within are typed dictionaries, since they are stored as the JSON that they are.
"""

import dataclasses
from typing import Any, Literal, NotRequired, TypedDict

Table = list[list[float]]
Grid = list[list[float | None]]  # [topics, periods or groups]; None where a figure is withheld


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


class Comparison(TypedDict):
    """A topic's share among some texts, against its share among others.

    The first are the later ones in a trend or an update, and else the group's.
    """

    topic: int | None  # None stands for the texts that fit no topic
    shares: list[float]  # these three have a figure for each side
    sizes: list[int | None]
    counts: list[int | None]  # of the texts that have the topic
    difference: float  # adjusted, and corrected by any audit
    low: float | None
    high: float | None
    p: float  # corrected for all the tests that were made with it
    change: Literal["rose", "fell", "mix"] | None  # what may be claimed
    adjusted_for: list[str]
    confounded_with: list[str]  # columns that it could not be adjusted for
    since: NotRequired[str]  # the first of the later periods
    group: NotRequired[str]  # that is compared with the rest, or that a trend lies within
    name: NotRequired[str]  # in an update: the topic's, at that time


class Breakdown(TypedDict):
    """The topics by period or group."""

    names: list[str]
    sizes: list[int]
    left_out: int  # texts without a period or group
    counts: Grid
    shares: Grid
    low: Grid
    high: Grid
    words: list[list[list[str]]]
    comparisons: list[Comparison]  # each topic's clearest step, or the groups' findings
    is_audited: bool  # the comparisons are corrected by an audit
    caveat: NotRequired[str]  # why its figures are of another kind, and give no findings
    # Of periods.
    places: NotRequired[list[float | None]]  # in time; None for a pool of stray dates
    period: NotRequired[str]
    is_partial: NotRequired[bool]  # the texts end well before the last period does
    # Of groups.
    column: NotRequired[str]
    trends: NotRequired[list[Comparison]]  # within the larger groups
    # The same for the upper level. Its `topics` has a topic of each parent, in the tables' order.
    parents: NotRequired["Breakdown"]
    topics: NotRequired[list[int]]


class Labels(TypedDict):
    names: list[str]
    counts: Grid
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


class File(TypedDict):
    """One that the model has learned from. A figure is None for a topic that was made later."""

    name: str
    digest: str | None
    size: float  # its texts; with weights, Kish's effective number
    is_weighted: bool
    shares: list[float | None]
    counts: list[int | None]  # of the texts or passages that fit each topic


class Update(TypedDict):
    """Its topics have the numbers that they had after `n_changes` changes."""

    since: str  # the name of the file before
    n_changes: int
    new: list[int]
    recoded: int | None  # texts to which the former model gave another of its topics
    comparisons: list[Comparison]
    caveat: NotRequired[str]  # why its figures are of another kind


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
    recoded: NotRequired[int]
    moves: NotRequired[list[Move]]  # the largest


class Audit(TypedDict):
    """Each list but the first has a figure for each topic, and then for each of `new_names`."""

    accuracy: list[float]  # and the two ends of its interval
    source: str | None  # the name and digest of the texts
    digest: str | None
    n_texts: int
    n_coded: int
    n_blank: NotRequired[int]  # texts of the sample that were left without a code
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
    supported: NotRequired[list[float]]
    quality: NotRequired[list[float]]  # these two are an earlier method's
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
    advice: str | None = None  # to fit passages; only models of earlier releases have it
    # Of the model as it is.
    vocabulary_size: int = 0
    map: Table | None = None
    tree: Table | None = None
    files: list[File] = dataclasses.field(default_factory=list)
    changes: list[Change] = dataclasses.field(default_factory=list)
    audit: Audit | None = None
    flags: dict[str, Any] = dataclasses.field(default_factory=dict)  # that later commands repeat
    # Of the texts that it describes.
    documents: dict[str, Any]  # how many were read, trained on and set aside
    digest: str | None = None
    removed: list[Removal] | None = None  # by cleaning, most often
    source: str | None = None
    columns: dict[str, Any] = dataclasses.field(default_factory=dict)  # their names, by role
    is_weighted: bool = False
    topic_texts: list[int] = dataclasses.field(default_factory=list)  # that have each topic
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

    @property
    def texts_by_topic(self) -> list[int]:
        """At least this many different documents stand behind each topic."""
        in_files = [0] * len(self.topic_texts)
        for file in self.files:
            for k, (share, count) in enumerate(zip(file["shares"], file["counts"], strict=True)):
                in_files[k] += min(round((share or 0) * file["size"]), count or 0)
        return list(map(max, self.topic_texts, in_files))

    def to_stored(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Overview":
        return cls(**stored)
