"""Whether a roster file as a whole can be believed. A few bad rows are set aside; much damage holds the lists."""

from collections.abc import Iterator

import numpy as np

from fieldwave.design.errors import Held, InputError
from fieldwave.design.messages import numbered
from fieldwave.design.phrases import Command, Option, Phrase
from fieldwave.methods.arrays import Ints
from fieldwave.storage.ledger.entries import RosterRead
from fieldwave.storage.people import rounding
from fieldwave.study.state import INELIGIBLE, Standing
from fieldwave.tasks.roster import sharing
from fieldwave.tasks.roster.diff import RosterDiff
from fieldwave.tasks.roster.rows import AS_TEXT, Problem, RosterRows

SHOWN_LINES = 5
CONFIRM = Command("confirm", options=(Option("reason", '"..."'),))


def few(total: int) -> int:
    """The most that count as a few of `total`: a tenth or ten, whichever is more, but no more than a third."""
    return min(max(10, total // 10), total // 3)


def at_lines(name: str, word: str, lines: Ints) -> str:
    return f"{name}, {numbered(word, lines[:SHOWN_LINES].tolist(), len(lines))}"


def require_sound_rows(file: RosterRows, *, first: bool) -> None:
    """A first roster is refused for a bad id or cell, which is more likely a wrong column than a slip."""
    if first or file.having("id", "cell").all():
        for problem in file.problems:
            if problem.flaw in ("id", "cell"):
                raise InputError(_described(file, problem), problem.remedy, seen=_cells(file, problem))


def require_sharing_explained(diff: RosterDiff) -> None:
    """At the first roster, the design must say what rows that share a contact are."""
    roster = diff.design.roster
    if not diff.shared.any() or roster.shared in ("person", "separate"):
        return
    rows = np.sort(diff.row[diff.shared])
    lines = diff.table.lines[rows]
    titles = " or ".join(f"'{title}'" for title in diff.file.shared_columns(rows) or [diff.design.match_column])
    cause = f"{at_lines(diff.table.name, diff.table.word, lines)}: {titles} is shared with another row"
    if roster.cluster:
        cause += f", in another '{roster.cluster}'"
        remedy = "Put them in one cluster, or write `shared: person` under roster, and only one of them is contacted."
    else:
        remedy = (
            "Say what such rows are, under roster in experiment.yaml. With `shared: person`, only one of them is "
            "contacted. With `shared: household`, they are drawn together and get one arm."
        )
    raise InputError(f"{cause}.", f"{remedy} If people are not reached that way, list the columns in roster.contacts.")


def damage(diff: RosterDiff, digest: str) -> Held | None:
    """All that looks wrong with the file, if anything does. `digest` is the file's hash."""
    doubts = [*_much_set_aside(diff)]
    readings = diff.session.ledger.bodies(RosterRead)
    if not readings or readings[-1].sha256 != digest:
        doubts += [*_long_ids(diff), *_losses(diff), *_moved_contacts(diff)]
        doubts += _comebacks(diff, is_older=any(reading.sha256 == digest for reading in readings))
    if not doubts:
        return None
    _, remedy, cells = doubts[0]
    causes = " ".join(cause for cause, _, _ in doubts)
    return Held(causes, Phrase(remedy, " If the file is right as it is, run ", CONFIRM, "."), seen=cells)


Doubt = tuple[str, str, list[str]]  # a cause, a remedy and some cells


def _described(file: RosterRows, problem: Problem) -> str:
    return f"{at_lines(file.table.name, file.table.word, problem.lines)}: {problem.cause}."


def _cells(file: RosterRows, problem: Problem) -> list[str]:
    if problem.column is None:
        return []
    return file.table.examples(problem.column, np.isin(file.table.lines, problem.lines))


def _much_set_aside(diff: RosterDiff) -> Iterator[Doubt]:
    """Rows that were set aside before do not count again. Nor do new rows that are blank, or a first roster's twins."""
    file = diff.file
    before = diff.before[diff.unit]
    is_new = diff.is_new[diff.unit] | (diff.unit < 0)
    was_drawable = (before == Standing.ELIGIBLE) & ~is_new
    counts = []
    for problem in diff.problems:
        expected = problem.flaw == "no contact" or (problem.flaw == "again" and not diff.session.study.roster)
        counts.append(
            int((np.isin(file.table.lines, problem.lines) & (was_drawable | (is_new & (not expected)))).sum())
        )
    of_rounded_ids = [problem.remedy == AS_TEXT and problem.flaw != "contact" for problem in diff.problems]
    if np.dot(of_rounded_ids, counts) or sum(counts) > few(len(file.table)):
        for place in np.argsort(counts)[::-1][: np.count_nonzero(counts)]:
            problem = diff.problems[place]
            yield _described(file, problem), problem.remedy, _cells(file, problem)


def _long_ids(diff: RosterDiff) -> Iterator[Doubt]:
    """Only new ones, since the others have been confirmed."""
    rounded = rounding.of_all_long_ids(diff.file.ids) & diff.is_new[diff.unit]
    if rounded.any():
        cause = "every long id ends in zeros, as if a spreadsheet had rounded it"
        problem = Problem("id", cause, AS_TEXT, diff.table.lines[rounded], diff.design.roster.id)
        yield _described(diff.file, problem), problem.remedy, _cells(diff.file, problem)


def _losses(diff: RosterDiff) -> Iterator[Doubt]:
    """Of the people who could still be drawn. Those who have had their one contact may be removed freely."""
    eligible = diff.before == Standing.ELIGIBLE
    drawable = eligible & (~diff.listed | bool(diff.design.roster.repeat))
    total = int(drawable.sum())
    gone = int((drawable & ~diff.present).sum())
    ineligible = int((drawable & diff.present & np.isin(diff.standing, INELIGIBLE)).sum())
    people = f"of the {total:,} people who could still be drawn"
    if gone > few(int(eligible.sum())):
        cause = f"{diff.table.name} has lost {gone:,} {people}."
        yield cause, "Was it saved with a filter on, or cut short? Save it whole.", []
    if ineligible > max(few(int(eligible.sum())), total / 2):
        cause = f"In {diff.table.name}, {ineligible:,} {people} are no longer eligible."
        yield cause, "Check the columns under roster.eligible.", []


def _moved_contacts(diff: RosterDiff) -> Iterator[Doubt]:
    gained = diff.contacts.keep(diff.gained_contacts & ~diff.is_new[diff.contacts.unit])
    moved = len(np.unique(gained.unit[sharing.among(gained, diff.known_contacts)]))
    if moved > few(len(diff.table)):
        cause = f"In {diff.table.name}, {moved:,} people have an address or number that was under another id."
        yield cause, "Was one column sorted without the others? Restore the file.", []


def _comebacks(diff: RosterDiff, *, is_older: bool) -> Iterator[Doubt]:
    """People who could be drawn, were taken off, and are back. `is_older` says that this very file was read before."""
    recorded = diff.session.ledger.table("roster")
    was_eligible = np.isin(diff.rows["unit"], recorded["unit"][recorded["standing"] == Standing.ELIGIBLE])
    taken_off = np.isin(diff.before, INELIGIBLE) if is_older else diff.before == Standing.NO_CONSENT
    back = was_eligible & taken_off & np.isin(diff.standing, [Standing.ELIGIBLE, Standing.SET_ASIDE])
    cause = "people who had withdrawn are eligible again"
    if is_older:
        cause = "this is an older version of the file, which brings back people who had been taken off"
    if back.any():
        place = at_lines(diff.table.name, diff.table.word, np.sort(diff.table.lines[diff.row[back]]))
        yield f"{place}: {cause}.", "Has an old copy replaced the newest one?", []
