"""Bring the opt-outs into the ledger, in memory.

Someone who opts out or is erased bars their contacts for good, and with them everyone who shares one. An entry that is
on no roster is remembered too, so it holds for someone who joins later even if the file is lost by then.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from fieldwave.design.errors import Held, InputError
from fieldwave.design.messages import counted, numbered
from fieldwave.design.phrases import Phrase
from fieldwave.methods.arrays import Bools
from fieldwave.storage.files import read_bytes, sha256
from fieldwave.storage.ledger.chain import TABLES
from fieldwave.storage.ledger.entries import Body, Erased, Mended, OptOutsRead, RosterRead
from fieldwave.storage.people.opt_out_files import is_plainly_named, opt_out_files
from fieldwave.storage.tables.grids import read_grids
from fieldwave.study.contacts import BARRED, Tagged
from fieldwave.study.recordable import Screen
from fieldwave.study.session import Session
from fieldwave.study.state import Standing
from fieldwave.tasks.roster import sharing
from fieldwave.tasks.roster.doubts import CONFIRM, SHOWN_LINES, at_lines, few
from fieldwave.tasks.roster.opt_out_known import Known
from fieldwave.tasks.roster.opt_out_match import Match
from fieldwave.tasks.roster.opt_out_sheet import Sheet


class OptOuts:
    """The study's opt-out files as they are now."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.holds: list[InputError] = []
        self._confirmed: list[Held] | None = None
        self._screen = Screen(session)
        self._files = {path: read_bytes(path) for path in opt_out_files(session.folder, session.design.roster)}
        ledger = session.ledger
        causes: list[type[Body]] = [RosterRead, Erased, Mended]
        state = [sorted(map(sha256, self._files.values())), *(len(ledger.of(kind)) for kind in causes)]
        self._fingerprint = sha256(json.dumps(state).encode())

    @property
    def names(self) -> list[str]:
        return list(map(self._name, self._files))

    @property
    def are_recorded(self) -> bool:
        readings = self.session.ledger.of(OptOutsRead)
        if readings:
            return readings[-1].body.fingerprint == self._fingerprint
        return not self._files and not (self.session.study.units["standing"] >= Standing.OPTED_OUT).any()

    def record(self, confirmed: list[Held] | None) -> int:
        """Bar everyone who is surely named, and put the doubts in `holds`. Returns how many are newly barred.

        If `confirmed` is a list, the doubts that a person's word can settle go there instead.
        """
        self._confirmed = confirmed
        session = self.session
        standing = session.study.units["standing"]
        known = Known(session)
        matches = [match for path in self._files for match in self._matches(path, known)]
        earlier = session.ledger.of(OptOutsRead)
        said_no = standing >= (Standing.ERASED if earlier else Standing.OPTED_OUT)
        said_no |= np.isin(session.study.units["tag"], session.study.mended_opt_outs)
        for match in matches:
            said_no[match.units] = True

        in_use = known.history.in_use
        remembered = known.history.barred
        to_bar = in_use.keep(said_no[in_use.unit]).plus(*(match.contacts for match in matches))
        barred = said_no | (standing >= Standing.OPTED_OUT) | known.are_barred(known.ids)
        barred[in_use.unit[sharing.among(in_use, to_bar.plus(remembered))]] = True
        ids = known.ids[said_no & (standing < Standing.ERASED) & (known.ids != "")]
        to_bar = to_bar.plus(known.barring(ids), *self._judge(matches, barred))

        newly = np.flatnonzero(barred & (standing < Standing.OPTED_OUT))
        rows = {name: session.study.units[name][newly] for name in TABLES["roster"]}
        rows["standing"] = np.full(len(newly), Standing.OPTED_OUT)
        new_tags = _not_yet(to_bar, remembered)
        if len(newly) or len(new_tags.tag) or not self.holds:
            body = OptOutsRead(fingerprint="" if self.holds else self._fingerprint, remarks=self._remarks(matches))
            session.append(body, roster=rows, contacts=new_tags._asdict())
        return len(newly)

    def _matches(self, path: Path, known: Known) -> list[Match]:
        try:
            tables = read_grids(self._files[path], self._name(path)) if self._files[path].strip() else []
            if self.session.study.began_in_format_1:
                tables = [table.as_format_1() for table in tables]
            sheets = [Sheet(table, known) for table in tables if len(table)]
        except InputError as error:
            self.holds.append(error.in_context(after=self._renaming(path)))
            return []
        matches = [self._match(sheet) for sheet in sheets]
        standing = self.session.study.units["standing"]
        newly = sum(int((standing[match.units] < Standing.OPTED_OUT).sum()) for match in matches)
        most = few(len(standing)) if self._renaming(path) else len(standing) / 2
        if newly <= most:
            return matches
        cause = f"{self._name(path)} is read as a list of opt-outs, and would bar {newly:,} people for good."
        remedy = Phrase("If they have all opted out, run ", CONFIRM, ".", self._renaming(path))
        return matches if self._passes(Held(cause, remedy)) else []

    def _match(self, sheet: Sheet) -> Match:
        """Rows that seem to be no opt-outs bar nobody until someone confirms them."""
        whole = Match(sheet, sheet.known)
        if not sheet.seemingly_willing.any():
            return whole
        table = sheet.table
        sure = Match(Sheet(table, sheet.known, sure_only=True), sheet.known)
        standing = self.session.study.units["standing"][np.setdiff1d(whole.units, sure.units)]
        if (standing >= Standing.OPTED_OUT).all():
            return sure
        place = at_lines(table.name, table.word, table.lines[sheet.seemingly_willing])
        remedy = Phrase("Remove such rows. If they are opt-outs too, run ", CONFIRM, ".")
        return whole if self._passes(Held(f"{place}: by its other cells, this is no opt-out.", remedy)) else sure

    def _passes(self, doubt: Held) -> bool:
        if self._confirmed is None:
            self.holds.append(doubt)
            return False
        self._confirmed.append(doubt)
        return True

    def _name(self, path: Path) -> str:
        root = self.session.folder.root
        name = path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)
        return self._screen.file_name(name) if self._renaming(path) else name

    def _renaming(self, path: Path) -> str:
        """What to say of a file that may have been taken for an opt-out list by mistake."""
        declared = path == self.session.folder.root / (self.session.design.roster.opt_outs or "")
        return "" if declared or is_plainly_named(path) else " If it is no list of opt-outs, rename it."

    def _judge(self, matches: list[Match], barred: Bools) -> Iterator[Tagged]:
        """Note each fault as a hold, or else yield what has been confirmed."""
        for match in matches:
            table = match.sheet.table
            for fault in match.faults(barred):
                cause = f"{at_lines(table.name, table.word, table.lines[fault.rows])}: {fault.cause}."
                seen = table.keep(np.flatnonzero(fault.rows)[:SHOWN_LINES]).as_text().agg(" ".join, axis=1).str.strip()
                if fault.keys is None:
                    remedy = fault.remedy + self._renaming(self.session.folder.root / table.name)
                    self.holds.append(InputError(cause, remedy, seen=seen))
                    continue
                otherwise = Phrase(fault.remedy, " If it is nobody on the roster, run ", CONFIRM, ".")
                if self._passes(Held(cause, otherwise, seen=seen)):
                    yield match.known.barring(fault.keys)

    def _remarks(self, matches: list[Match]) -> list[str]:
        remarks = []
        for match in matches:
            table = match.sheet.table
            if lines := table.lines[match.strangers].tolist():
                place = numbered(table.word, lines[:SHOWN_LINES], len(lines))
                remarks.append(
                    f"Nobody on the roster matches {counted(len(lines), 'row')} of {table.name}. Check {place}."
                )
        return remarks


def _not_yet(found: Tagged, remembered: Tagged) -> Tagged:
    """Those that the ledger lacks, once each and in an order that tells nothing."""
    both = remembered.plus(found)
    is_new = ~pd.DataFrame({"tag": both.tag, "country": both.country}).duplicated().to_numpy()
    new = found.keep(is_new[len(remembered.tag) :])
    return new._replace(unit=np.full(len(new.tag), BARRED)).keep(np.argsort(new.tag))
