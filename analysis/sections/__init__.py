"""The sections of a report, one file each, in the order of the page."""

from fieldwave.analysis.case import Computed
from fieldwave.analysis.sections.arms import Arms
from fieldwave.analysis.sections.averages import Averages
from fieldwave.analysis.sections.contrasts import Contrasts
from fieldwave.analysis.sections.course import Course
from fieldwave.analysis.sections.diagnostics import Diagnostics
from fieldwave.analysis.sections.effects import Effects
from fieldwave.analysis.sections.gains import Gains
from fieldwave.analysis.sections.opening import Opening
from fieldwave.analysis.sections.participants import Participants
from fieldwave.analysis.sections.slots import Slots
from fieldwave.analysis.sections.subgroups import Secondary, Subgroups
from fieldwave.analysis.sections.targeting import Targeting

SECTIONS: list[type[Computed]] = [
    Targeting,
    Slots,
    Opening,
    Contrasts,
    Averages,
    Effects,
    Secondary,
    Subgroups,
    Arms,
    Course,
    Gains,
    Participants,
    Diagnostics,
]
