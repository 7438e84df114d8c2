"""From a log to a Result: the same for a live experiment and for anyone's file."""

from fieldwave.analysis.case import Case, Computed
from fieldwave.analysis.sections import SECTIONS
from fieldwave.reports.results.analysis import Result
from fieldwave.reports.results.record import Record


def infer(case: Case) -> Result:
    computed = (kind.of(case) for kind in SECTIONS)
    sections = [section for section in computed if section is not None]
    warnings = [warning for section in sections for warning in section.warnings()]
    return Result(
        summary=_summary(sections),
        warnings=[*case.request.warnings, *case.estimators.withheld, *warnings],
        about=case.about,
        sections=tuple(sections),
        optional=(*(name for kind in SECTIONS for name in kind.fields), *Record.fields),
        n=int(case.log.tally.totals.n.sum()),
        waves=len(case.log.waves),
        reference=case.reference,
        level=case.request.level,
        margin=case.request.margin,
        method=case.method,
        arms=case.arms,
        values=case.values,
        contrasts=case.contrasts,
        winner=case.winner,
        verdict=case.verdict,
        thin=case.thin,
    )


def _summary(sections: list[Computed]) -> list[str]:
    replaced = tuple(kind for section in sections if section.sentences() for kind in section.replaces)
    heard = [section for section in sections if not isinstance(section, replaced)]
    return [sentence for section in heard for sentence in section.sentences()]
