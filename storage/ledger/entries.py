"""One typed body for each kind of ledger entry, in today's format. docs/draw.md lists their fields."""

from datetime import datetime
from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from fieldwave.design.defaults import Defaults
from fieldwave.design.model import Design
from fieldwave.methods.covariates import Covariate
from fieldwave.methods.policies.cohorts import Notes
from fieldwave.methods.resolution import Edits

FORMAT = 2

# The version of the code that reads outcome files and lists. Raise it whenever any file would be read differently: the
# audit holds a file to today's reading only if this same version read it.
READER = 2


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Body(Record):
    kind: ClassVar[str]  # as the ledger spells it


class Change(Body):
    """An entry that a person may have asked for."""

    reason: str = ""  # empty if nobody did
    informed: bool = False  # whether outcomes had been seen by then


class Started(Body):
    kind = "start"

    commitment: str | None  # to every wave's key; None only in a study that is looked at before it has a key


class DesignSet(Change):
    """The design as first registered, or as amended."""

    kind = "design"

    design: Design  # with every default and preset filled in
    defaults: Defaults  # for reading experiment.yaml
    edits: Edits = Field(default_factory=dict)


class Stratum(Record):
    tag: str
    barred: list[str]  # the arms that its units cannot be given


class SetAside(Record):
    """Rows of the roster that are not drawn until they are corrected."""

    cause: str
    count: int
    lines: list[int]  # the first few


class RosterRead(Body):
    """Its rows are the units that are new or have changed, and all contacts of those whose contacts have."""

    kind = "roster"

    fingerprint: str  # of the roster and the design
    sha256: str  # of the roster
    people: str  # the hash of its private copy
    strata: list[Stratum]  # the new ones
    added: int
    contact_columns: list[str]
    needs_contact: bool  # whether a row that has none is set aside
    set_aside: list[SetAside]
    codebook: list[Covariate] | None = None  # until wave 1, after which it is fixed


class OptOutsRead(Body):
    """Its rows are the units that have newly opted out, and the contacts and ids that are barred from now on."""

    kind = "opt-outs"

    fingerprint: str  # of the files and the roster; empty while a line of theirs holds the lists
    remarks: list[str]  # about the lines that name nobody on the roster


class Confirmed(Change):
    """Someone has confirmed what held the roster or the opt-outs."""

    kind = "confirm"


class WaveDrawn(Body):
    """Its rows are the assignments, the weights that they were drawn with, and the members' covariates."""

    kind = "wave"

    wave: int
    step: int  # which of the design's waves the probabilities are for; void waves do not count
    saw: int  # the last entry whose outcomes steered it
    rule: str
    version: int  # of the rule
    arms: dict[str, int]  # each arm's mean weight
    notes: Notes


class ListsWritten(Body):
    """A wave's lists are recorded once staged, again once they are in the outbox, and whenever people are taken off."""

    kind = "export"

    wave: int
    state: Literal["staged", "done", "revised"]
    files: dict[str, str] = Field(default_factory=dict)  # each file's hash; none when done
    withheld: list[int] = Field(default_factory=list)  # the units that are left out of the files to be sent
    unlisted: list[int] = Field(default_factory=list)  # those of them that are left out of every file
    reader: int
    reason: str = ""  # for writing them again


class FileRead(Body):
    """An outcome file. Its rows are the outcomes that the ledger did not have yet."""

    kind = "file"

    name: str
    sha256: str
    reader: int
    exported: datetime
    verdict: str  # of the validation
    correction: bool
    complete: bool  # whether a unit's absence from it can mean silence
    columns: list[str]
    waves: list[int]  # those that it has rows of
    delivered: list[int]  # those for which it says which arm was sent
    settles: dict[int, list[int]]  # for each open wave: the units of each arm that it gives a value
    under_way: dict[int, int]  # for each open wave: the units that it names as still pending
    overruled: int  # values that lost to a higher earlier one
    read: int  # rows
    ignored: int
    strays: int
    stray_lines: list[int]  # the first few
    changed: int  # earlier values that it replaced
    units: int  # assignments that it has news of


class FileReread(Body):
    """An archived file, read again for secondary outcomes that an amendment added. Its rows are of those alone."""

    kind = "reread"

    file: int  # the entry of its first reading
    columns: list[str]
    reader: int


class WaveClosed(Change):
    kind = "close"

    wave: int
    silence: Literal["missing", "zero"]  # what the units without a row became
    silent: int  # how many they were


class WaveVoided(Change):
    kind = "void"

    wave: int


class Paused(Change):
    kind = "pause"


class Resumed(Change):
    kind = "resume"


class Finished(Change):
    kind = "finish"

    planned: bool = False  # by the design's stopping rule


class Erased(Body):
    """Its row is the unit's new standing. The tags serve to know the person again."""

    kind = "erase"

    unit: int
    contacts: list[str]  # tags of their addresses and numbers
    aliases: list[str]  # tags of their id as a spreadsheet would spell it
    shared: list[str] = Field(default_factory=list)  # tags of the addresses and numbers that others have too
    names: list[list[str]] = Field(default_factory=list)  # for each name or street: tags of it and of its words


class Scrubbed(Body):
    kind = "scrub"

    files: dict[str, str]  # each rewritten file's hash before and after


class Mended(Change):
    """What was done about a ledger that had gone back in time, or a wrong clock."""

    kind = "mend"

    heads: list[str] = Field(default_factory=list)  # hashes of lost entries, which hold the study no longer
    redrawn: dict[int, str] = Field(default_factory=dict)  # each lost wave that was drawn again, with its draw's hash
    given_up: list[int] = Field(default_factory=list)  # lost waves that could not be
    barred: list[str] = Field(default_factory=list)  # tags of the units whose opt-out or erasure had been lost
    sent: list[int] = Field(default_factory=list)  # void waves that went out after all
    clock: bool = False  # the earlier entries whose times are later than this one's had a wrong clock
    reopened: list[int] = Field(default_factory=list)  # waves that the wrong clock had closed


BODIES: dict[str, type[Body]] = {
    body.kind: body
    for body in (
        *(Started, DesignSet, RosterRead, WaveDrawn, ListsWritten, FileRead, FileReread, WaveClosed),
        *(WaveVoided, Paused, Resumed, Finished, Erased, Scrubbed, OptOutsRead, Confirmed, Mended),
    )
}
