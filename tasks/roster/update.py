"""Bring the roster file and the opt-outs into the ledger."""

from contextlib import suppress

from fieldwave.design.errors import Held, InputError
from fieldwave.design.messages import counted
from fieldwave.storage.ledger.entries import Confirmed
from fieldwave.study.contacts import ContactHistory
from fieldwave.study.session import Session
from fieldwave.study.state import Standing, Study
from fieldwave.tasks.kinds import kind_of
from fieldwave.tasks.roster import sharing
from fieldwave.tasks.roster.newer_copies import require_newest
from fieldwave.tasks.roster.opt_outs import OptOuts
from fieldwave.tasks.roster.read import read_roster


def update_roster(session: Session) -> list[str]:
    """Returns what to say of the changes. Raises InputError if no list may be written, and then commits nothing."""
    notes = read_all(session, None)
    if session.started:
        _commit(session)
    return notes


def confirm_roster(session: Session, entry: Confirmed) -> list[str]:
    """Like `update_roster`, accepting whatever only needs a person's word."""
    confirmed: list[Held] = []
    notes = read_all(session, confirmed)
    if not confirmed:
        raise InputError("Nothing in the roster or the opt-outs waits to be confirmed.")
    session.append(entry)
    _commit(session)
    return [f"Confirmed: {doubt.cause}" for doubt in confirmed] + notes + session.study.roster_warnings


def read_all(session: Session, confirmed: list[Held] | None) -> list[str]:
    """In memory. If `confirmed` is a list, each doubt is added to it in place of being raised."""
    before = session.study.before(len(session.ledger.entries) + 1)
    changed = read_roster(session, save=True, confirmed=confirmed)
    opt_outs = OptOuts(session)
    if not opt_outs.are_recorded:
        changed |= bool(opt_outs.record(confirmed))
    if opt_outs.holds:
        raise opt_outs.holds[0]
    study = session.study
    require_newest(session)
    if changed and not study.all_waves:
        _require_enough(study)
    notes = [_summary(before, study)] if changed else []
    return notes + _about_contacts(before, study) + _about_format_1(before, study)


def opt_out_sources(session: Session) -> str:
    """Said with each new list, so that a file that is not read gets noticed."""
    if names := OptOuts(session).names:
        return f"Opt-outs were read from {', '.join(names)}."
    return "There is no file of opt-outs. Any go in opt-outs.csv, beside the roster."


def _commit(session: Session) -> None:
    session.commit()
    session.folder.hold.unlink(missing_ok=True)


def record_sure_opt_outs(session: Session) -> None:
    """While the lists are held, commit the opt-outs that leave no doubt, against the roster as it was last read."""
    with suppress(InputError):
        opt_outs = OptOuts(session)
        if not opt_outs.are_recorded:
            opt_outs.record(None)
    session.commit()


def _summary(before: Study, study: Study) -> str:
    added = study.unit_count - before.unit_count
    note = f"Roster: {added:,} added, {len(kind_of(study.design).pool(study)):,} available"
    if barred := int((study.units["standing"] >= Standing.OPTED_OUT).sum()):
        note += f", {barred:,} opted out or erased"
    return f"{note}."


def _about_contacts(before: Study, study: Study) -> list[str]:
    """Which columns were inferred: until wave 1, and whenever they change."""
    titles = study.roster.contact_columns if study.roster else []
    unchanged = before.roster is not None and before.roster.contact_columns == titles
    if study.design.roster.contacts is not None or (unchanged and study.all_waves):
        return []
    if not titles:
        return ["No column looks like email addresses or phone numbers. If one is, list it in roster.contacts."]
    named = ", ".join(f"'{title}'" for title in titles)
    return [f"People's contacts are taken to be in {named}. To choose other columns, list them in roster.contacts."]


def _about_format_1(before: Study, study: Study) -> list[str]:
    """Said once, when a study that began without the key `shared` is first found to have shared contacts."""
    is_first = before.roster is not None and not before.roster.people and study.roster != before.roster
    if not is_first or study.design.roster.clustered or study.design.roster.shared != "separate":
        return []
    count = int(sharing.in_company(sharing.linked(ContactHistory(study).current, study.unit_count)).sum())
    advice = "To contact each address once, write `shared: person` under roster, and amend."
    return [f"{count:,} units share an address or phone, and are drawn one by one. {advice}"] if count else []


def _require_enough(study: Study) -> None:
    """Of what is randomized: units or clusters."""
    roster = study.design.roster
    sizes = study.design.waves.sizes
    eligible = len(study.leaders(kind_of(study.design).pool(study))[0])
    needed = sum(sizes[:-1]) + 1
    if roster.top_ups:
        needed = sizes[0]
    elif roster.repeat:
        before_any_return = sum(sizes[: roster.repeat.rest + 1])
        needed = max(min(before_any_return, needed), -(-needed // roster.repeat.max_contacts))
    if eligible < needed:
        waves = f"{counted(len(sizes), 'wave')} that take {sum(sizes):,} (only the last may be short)"
        cause = f"{roster.file} has too few units: {eligible:,} eligible {roster.noun}s for {waves}."
        remedy = "Add rows, plan smaller or fewer waves, or set roster.top_ups: yes if more will come."
        raise InputError(" ".join([cause, *study.roster_warnings]), remedy)
