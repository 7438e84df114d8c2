"""Why a folder may not go on as it is. Each hold is an error that says how to end it."""

from collections.abc import Iterator

from fieldwave.design.errors import InputError
from fieldwave.design.messages import counted, those_that_apply
from fieldwave.design.phrases import Command, Option, Phrase
from fieldwave.storage import copies
from fieldwave.storage.connectors import outbox
from fieldwave.storage.folder import Folder
from fieldwave.storage.ledger.chain import Ledger
from fieldwave.storage.ledger.witnesses import Witness
from fieldwave.study.evidence import Evidence, barred, unrecorded
from fieldwave.study.state import Study


def mend_command(folder: Folder, *options: Option) -> Command:
    return Command("mend", folder.root, (*options, Option("reason", '"..."')))


def require_own_log(folder: Folder, ledger: Ledger) -> None:
    """DuckDB replays any write-ahead log that lies beside a database, even one that another copy left."""
    if folder.write_ahead_log.exists() and (not ledger.entries or any(ledger.breaks())):
        raise InputError(
            f"{folder.write_ahead_log} does not continue {folder.database.name}, which was restored or deleted.",
            "Move that log out of the folder.",
        )


def ledger_holds(folder: Folder, study: Study) -> Iterator[InputError]:
    """Signs that the ledger is not the newest. Nothing may be added to it, or the newest could not be put back."""
    for evidence in unrecorded(folder, study):
        yield hold_for(evidence, folder, study)
    for path, number in outbox.named_waves(folder).items():
        if number > len(study.all_waves) and not study.stopped:
            yield InputError(f"{path} exists, but the ledger ends at wave {len(study.all_waves)}.", _restore(folder))


def hold_for(evidence: Evidence, folder: Folder, study: Study) -> InputError:
    path, source, witness = evidence
    ledger = folder.database.name
    if witness.commitment != study.commitment:
        cause = f"{folder.root} has been used by a study with another key and ledger."
        remedy = f"Restore its secret.key and {ledger}: going on could contact the same people twice. To start anew, "
        return InputError(cause, Phrase(remedy, "run ", mend_command(folder), "."))
    lacking = _lacking(witness, study)
    if source == "newer ledger":
        cause = f"{path} is a newer copy of the ledger, which lacks {lacking}."
        return InputError(cause, f"Keep the copy: rename it to {ledger}, in place of that file.")
    if source == "other ledger":
        cause = f"{path} is a copy of the ledger that went its own way. {ledger} lacks {lacking}."
        keep = f"Keep {ledger}"
        if len(witness.waves) > len(study.all_waves):
            keep = f"Keep the copy, which has more waves: swap its name with {ledger}"
        return InputError(cause, Phrase(f"{keep}, and run ", mend_command(folder), " to carry over the rest."))
    state = "is older than this study, or from another copy of it" if folder.database.exists() else "is missing"
    return InputError(f"{folder.database} {state}: it lacks {lacking}, as {path} shows.", _restore(folder))


def _restore(folder: Folder) -> Phrase:
    advice = f"Restore the newest {folder.database.name}: going on could contact the same people twice."
    return Phrase(advice, " If it is lost for good, run ", mend_command(folder), ".")


def _lacking(witness: Witness, study: Study) -> str:
    own = {wave.entry.hash: wave for wave in study.all_waves}
    parts = []
    for mark in witness.waves:
        if mark.head not in own:
            parts.append(f"wave {mark.number}")
        elif mark.sent and not own[mark.head].published:
            parts.append(f"the export of wave {mark.number}")
    refusals = len(witness.barred.keys() - barred(study.ledger).keys())
    cases = [
        (refusals, f"the opt-out or erasure of {counted(refusals, 'unit')}"),
        (witness.paused and not study.paused, "a pause"),
        (witness.stopped and not study.stopped, "the study's end"),
    ]
    return ", ".join(parts + those_that_apply(cases)) or "later entries"


def require_clear_to_list(folder: Folder, study: Study) -> None:
    for hold in list_holds(folder, study):
        raise hold


def list_holds(folder: Folder, study: Study) -> Iterator[InputError]:
    """What stops every list, but no other change: a pause or an erasure still goes through."""
    for original in (folder.design_file, folder.root / study.design.roster.file):
        for copy in copies.conflicted(original):
            yield InputError(
                f"{copy} looks like a sync service's conflicted copy of {original.name}, and differs from it.",
                f"Put what is right into {original.name}, and then delete the copy or move it away.",
            )
    for path, manifest in (outbox.manifests(folder) | outbox.staged_manifests(folder)).items():
        if manifest.commitment != study.commitment:
            yield InputError(
                f"{path.parent} has the lists of a study with another key.",
                f"If that is this study, restore its secret.key and {folder.database.name}. If not, move them away.",
            )
    for number, place in surviving_void_waves(folder, study).items():
        remedy = "If they never went out, delete them. If they did, "
        yield InputError(
            f"{place} has the lists of wave {number}, which is void, so its people could be drawn again.",
            Phrase(remedy, mend_command(folder), " counts those people as contacted."),
        )


def surviving_void_waves(folder: Folder, study: Study) -> dict[int, str]:
    """Where a void wave's lists lie under another name than the one that voiding deletes."""
    void = {wave.number for wave in study.all_waves if wave.void} - {wave.number for wave in study.void_but_sent}
    places = outbox.named_waves(folder) | {path.parent: each.wave for path, each in outbox.manifests(folder).items()}
    return {
        number: str(place)
        for place, number in places.items()
        if number in void and place != outbox.published(folder, number)
    }
