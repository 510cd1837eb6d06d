"""What administrators ask about people and their samples."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from doorward.bus import records as r
from doorward.bus.changes import PersonChange, PersonFields
from doorward.bus.messages import CardNumber, Message, Slug, Text, Token
from doorward.bus.permissions import May
from doorward.bus.procedures.call import Nothing, Procedure, RecordId


class Offer(RecordId):
    """Samples that are offered as one person's, as the templates that `matcher/extract` made of them."""

    templates: dict[Slug, r.Templates] = Field(min_length=1)
    """By modality, made by its first algorithm."""
    other_algorithms: dict[Slug, dict[Slug, tuple[bytes | None, ...]]] = Field(
        default_factory=dict, repr=False
    )
    """By modality and then by each of its further algorithms: the same samples, or nil for one that it refused."""
    allow_lookalike: bool = False


class SampleVerdict(Message):
    kind: Literal["good", "repeat", "odd", "unsettled", "taken"]
    """`unsettled`: the samples disagree, and no set of them is the largest. `taken`: it is somebody else's."""
    reason: Text = ""

    @property
    def is_fault(self) -> bool:
        """Whether a sample with this verdict keeps the enrolment from being stored."""
        return self.kind not in ("good", "repeat")


class Judgement(Message):
    verdicts: dict[Slug, tuple[SampleVerdict, ...]]
    """By modality, one for each sample."""


class Enrol(Offer):
    """Stores the samples, and adds the person if they are new. Any verdict but `good` or `repeat` refuses it all."""

    name: r.Label | None = None
    details: PersonFields | None = None
    """Their groups, days and so on. These and the cards are saved with the samples, or not at all."""
    add_cards: tuple[CardNumber, ...] = Field(default=(), max_length=r.MAX_CARDS, repr=False)
    consent: Text = Field(min_length=1)
    """What the person agreed to."""
    replace: bool = False
    """Replace all that they have of these modalities. Without it, only named fingers or hands can be added."""
    only_new: bool = False
    wait_for_matchers: bool = True
    """Answer only once an attempt would find them. An import of many does not wait."""


class Enrolment(Message):
    done: bool = True
    """Always true, since a refusal is a problem."""
    profile: r.Profile


Cursor = Annotated[str, Field(pattern=r"^([0-9a-f]{2})+$", max_length=4000)]
"""A place in a list of people. It holds whoever is added or erased."""
Sort = Literal["id", "name"]


class PeopleQuery(Message):
    search: Text = ""
    """Words in any order. Each is part of a name or an identifier, or a whole word of a group's name."""
    sort: Sort = "id"
    outdated: bool = False
    """Only those who should enrol again."""
    group: r.Label | None = None
    visitors: bool | None = None
    """Only visitors, or if false none of them."""
    brief: bool = False
    """Leave out consent and the cards' endings, which take most of the time."""
    after: Cursor | None = None
    """The `next` of the page before."""
    offset: int = Field(default=0, ge=0)
    limit: int = Field(default=100, ge=1, le=2000)


class PeoplePage(Message):
    profiles: tuple[r.Profile, ...]
    total: int
    next: Cursor | None = None
    """Nil on the last page."""


class Overview(Message):
    """A page of people in little space, for a long table. Most differ from somebody else only in their particulars."""

    examples: tuple[r.Profile, ...]
    """The brief profile of the first person of each kind."""
    people: tuple[tuple[Text, Text, date | None, date | None, int], ...]
    """Each one's identifier, name, first and last day, and the position of the example that they are otherwise like."""
    next: Cursor | None = None


class MemberCounts(Message):
    members: dict[Text, int]
    """By group. One that has none may be left out."""


class SavePeople(Message):
    """Changes or adds several people. Either all the changes are saved, or none is."""

    people: tuple[PersonChange, ...] = Field(max_length=r.MAX_PEOPLE)
    only_new: bool = False
    """Each change without a key must be of somebody new."""
    group_keys: dict[r.Label, Token | None] = Field(default_factory=dict)
    """Of the groups that the caller read. Nobody joins one that has taken another's name since."""


LIST_PEOPLE = Procedure("registry/list-people", PeopleQuery, PeoplePage, needs=May.READ_PEOPLE)
GET_OVERVIEW = Procedure("registry/get-overview", PeopleQuery, Overview, needs=May.READ_PEOPLE)
COUNT_MEMBERS = Procedure("registry/count-members", Nothing, MemberCounts, needs=May.READ_PEOPLE)
GET_PERSON = Procedure("registry/get-person", RecordId, r.Profile, needs=May.READ_PEOPLE)
JUDGE_SAMPLES = Procedure("registry/judge-samples", Offer, Judgement, needs=May.CHANGE_PEOPLE)
ENROL = Procedure("registry/enrol", Enrol, Enrolment, challenged=True, needs=May.CHANGE_PEOPLE)
SAVE_PEOPLE = Procedure("registry/save-people", SavePeople, Nothing, challenged=True, needs=May.CHANGE_PEOPLE)
ERASE = Procedure("registry/erase", RecordId, Nothing, challenged=True, needs=May.CHANGE_PEOPLE)
