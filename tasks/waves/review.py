"""A run's first step: take in the roster and the opt-outs, or say why the lists are held."""

from fieldwave.design.errors import InputError
from fieldwave.storage.files import write_bytes
from fieldwave.study.session import Session
from fieldwave.study.state import Study
from fieldwave.tasks.roster.update import record_sure_opt_outs, update_roster


def review_roster(session: Session) -> list[str]:
    """Even while the lists are held, the opt-outs that leave no doubt are recorded."""
    if _is_over(session.study):
        session.folder.hold.unlink(missing_ok=True)
        return []
    try:
        return update_roster(session) + session.study.roster_warnings
    except InputError as error:
        if session.study.all_waves:
            record_sure_opt_outs(session)
        if session.started:
            write_bytes(session.folder.hold, f"{error} Then run again.".encode())
        session.require_unedited()  # an edit is the likelier cause
        raise error.in_context(after="\nNo list was written.") from None


def _is_over(study: Study) -> bool:
    """A study that ended because its roster was used up goes on if rows are added."""
    all_issued = bool(study.stopped) or len(study.waves) >= study.design.waves.count
    return all_issued and not study.open_waves
