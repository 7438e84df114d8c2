"""Carry over into an out-of-date ledger what the study is known to have done."""

import numpy as np

from fieldwave.design.errors import InputError
from fieldwave.design.phrases import Command, Option, Phrase
from fieldwave.storage.connectors import outbox
from fieldwave.storage.files import read_bytes, sha256
from fieldwave.storage.ledger.chain import TABLES
from fieldwave.storage.ledger.entries import (
    READER,
    Change,
    Erased,
    Finished,
    ListsWritten,
    Mended,
    Paused,
    Scrubbed,
    WaveClosed,
    WaveVoided,
)
from fieldwave.storage.ledger.witnesses import WaveMark, Witness
from fieldwave.study.evidence import barred, design_hash, draw_hash
from fieldwave.study.holds import mend_command
from fieldwave.study.session import Session
from fieldwave.study.state import Standing, Wave
from fieldwave.study.trial import Trial
from fieldwave.tasks.manage.redraw import drawn_again


class Recovery:
    """Its `trial` has the new entries, and none is saved yet. Where two ledgers differ, the more careful counts."""

    def __init__(self, session: Session, witnesses: list[Witness], reason: str) -> None:
        self.trial = Trial(session, session.now)
        self.witnesses = witnesses
        self.reason = reason
        marks = [mark for each in witnesses for mark in each.waves]
        hashed = {mark.head for mark in marks if mark.draw}  # a manifest of 0.1.0 adds nothing to these
        telling = [mark for mark in marks if mark.draw or mark.head not in hashed]
        self.marks = sorted(telling, key=lambda mark: mark.number)
        self.redrawn: dict[int, str] = {}
        self.given_up: set[int] = set()
        self.notes: list[str] = []
        self._barred_before = barred(session.ledger)

    def carry_over(self, *, end: bool) -> None:
        self._waves()
        if self.given_up and not end:
            raise self._cannot_draw(min(self.given_up))
        self._end_waves(before=np.inf)
        self._record_sent()
        self._erasures()
        self._halt()

    def newly_barred(self) -> list[str]:
        return sorted({tag for each in self.witnesses for tag in each.barred} - self._barred_before.keys())

    def _append(self, change: Change) -> None:
        informed = bool(self.trial.study.files)
        self.trial.append(change.model_copy(update={"reason": self.reason, "informed": informed}))

    def _waves(self) -> None:
        for mark in self.marks:
            if mark.draw and mark.number == len(self.trial.study.all_waves) + 1 and not self.given_up:
                self._draw_again(mark)
            if not self._own_wave(mark):
                self.given_up.add(mark.number)
        for number in outbox.named_waves(self.trial.folder).values():
            if number > len(self.trial.study.all_waves) and not self.trial.study.stopped:
                self.given_up.add(number)

    def _own_wave(self, mark: WaveMark) -> Wave | None:
        """The ledger's wave of that number, if it is the same draw."""
        study = self.trial.study
        if mark.number > len(study.all_waves):
            return None
        wave = study.all_waves[mark.number - 1]
        return wave if mark.head == wave.entry.hash or mark.draw == draw_hash(study, wave) else None

    def _draw_again(self, mark: WaveMark) -> None:
        self._end_waves(before=mark.number)
        then = {tag for each in self.witnesses for tag, waves in each.barred.items() if waves < mark.number}
        if lacking := then - barred(self.trial.ledger).keys():
            self.trial.append(Mended(barred=sorted(lacking)))
        if found := drawn_again(self.trial, mark, self.reason):
            self.trial = Trial(found, self.trial.now)
            self.redrawn[mark.number] = mark.draw

    def _end_waves(self, before: float) -> None:
        """Void or close what had been voided or closed by hand before that wave, unless its outcomes say otherwise."""
        for mark in self.marks:
            study = self.trial.study
            if not mark.ending or mark.ending.next_wave > before:
                continue
            wave = self._own_wave(mark)
            if not wave or wave.void or wave.closing:
                continue
            if mark.ending.how != "void":
                silent = int(study.outcomes.pending[wave.rows].sum())
                self._append(WaveClosed(wave=wave.number, silence=mark.ending.how, silent=silent))
            elif not any(wave.number in file.body.waves for file in study.files):
                self._append(WaveVoided(wave=wave.number))

    def _record_sent(self) -> None:
        """A wave that another ledger knew of may have gone out, so no run may write its lists."""
        drawn = {mark.number for mark in self.marks}
        files = {each.wave: each.files for each in outbox.manifests(self.trial.folder).values()}
        for wave in self.trial.study.waves:
            if wave.published or wave.number not in drawn:
                continue
            number = wave.number
            if wave.lists is None:
                self.trial.append(ListsWritten(wave=number, state="staged", files=files.get(number, {}), reader=READER))
            self.trial.append(ListsWritten(wave=number, state="done", reader=READER))
            export = Command("export", options=(Option("wave", number),))
            self.notes.append(Phrase(f"Wave {number} counts as sent. If it never went out, ", export, " writes it."))

    def _erasures(self) -> None:
        """The next run removes these people from whatever files have come back."""
        ledger = self.trial.ledger
        erased = {tag: body for each in self.witnesses for tag, body in each.erased.items()}
        for tag, body in erased.items():
            units = self.trial.study.units
            done = [each.unit for each in ledger.bodies(Erased)]
            for unit in np.setdiff1d(np.flatnonzero(units["tag"] == np.uint64(int(tag, 16))), done):
                row = {name: units[name][[unit]] for name in TABLES["roster"]}
                row["standing"] = np.array([Standing.ERASED])
                self.trial.append(body.model_copy(update={"unit": int(unit)}), roster=row)
        for scrubbed in (body for each in self.witnesses for body in each.scrubbed):
            if scrubbed not in ledger.bodies(Scrubbed):
                self.trial.append(scrubbed)

    def _halt(self) -> None:
        study = self.trial.study
        amended = any(each.design not in ("", design_hash(study)) for each in self.witnesses)
        path = self.trial.folder.root / study.design.roster.file
        known = ["", *(study.versions(sha256(read_bytes(path))) if path.exists() else [])]
        other_roster = any(set(study.versions(each.roster)).isdisjoint(known) for each in self.witnesses)
        if self.given_up or any(each.stopped for each in self.witnesses):
            if not study.stopped:
                self._append(Finished())
            self.notes.append("No more waves will be issued.")
        elif amended or other_roster or any(each.paused for each in self.witnesses):
            if not study.paused:
                self._append(Paused())
            why = "The lost ledger had another design: check it, and amend if need be. " if amended else ""
            if other_roster:
                why += "The lost ledger had read another roster: check that this one has everyone's withdrawal. "
            self.notes.append(Phrase(f"{why}The study is paused until ", Command("resume"), "."))

    def _cannot_draw(self, number: int) -> InputError:
        return InputError(
            f"Wave {number} has been drawn before, and the files at hand do not give that same draw. So it is not "
            "known who was listed, and nothing was changed.",
            Phrase(
                "Put back the design, the roster and the outcome files as they were at that wave, and try again. ",
                "Or run ",
                mend_command(self.trial.folder, Option("end")),
                ", which issues no more waves.",
            ),
        )
