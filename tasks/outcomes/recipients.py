"""Whom an outcome file's rows are about, where an address can be shared, corrected, or pass to someone else."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Bools, Ints
from fieldwave.methods.draw.keys import Words
from fieldwave.study.draws import subjects
from fieldwave.study.state import Study


class Recipients(NamedTuple):
    """A pair for each row of a file and each assignment that it is about."""

    row: Ints
    assignment: Ints


class AddressBook:
    """The assignments that the addresses of a file's rows stand for, in each wave.

    An address stands for all of the wave's units that had it when the wave was drawn. If none did, it stands for those
    that had it earlier or later, unless it has been listed for another unit or cluster.

    Args:
        study: As it stood when the file was read.
        column: The roster's column that `tags` are looked up in: "address", or "tag" for ids.
        tags: One for each row.
    """

    def __init__(self, study: Study, column: str, tags: Words) -> None:
        self._study = study
        self._address, distinct = pd.factorize(tags)  # addresses are known by these numbers
        self._count = len(distinct)
        roster = study.ledger.table("roster")
        address = pd.Index(distinct).get_indexer(roster[column])
        # For each row, some unit that has had its address, or −1.
        self.unit = self._for_rows(address, roster["unit"])
        self._links = self._as_listed(address)
        changed = roster["unit"][roster[column] != study.units[column][roster["unit"]]]
        had = np.isin(roster["unit"], changed) & (address >= 0)
        if had.any():
            others = self._unlisted(pd.DataFrame({"address": address[had], "unit": roster["unit"][had]}))
            self._links = pd.concat([self._links, others]).sort_values(["wave", "assignment"])

    def _for_rows(self, address: Ints, values: Ints) -> Ints:
        """Give each row the last of the values that go with its address, or −1."""
        by_address = np.full(self._count + 1, -1)  # the last place is for addresses that the file lacks
        by_address[address] = values
        return np.asarray(by_address[self._address])

    def _as_listed(self, address: Ints) -> pd.DataFrame:
        """Each assignment with its address at the draw, if the file has that. `address` is of each roster row."""
        study = self._study
        roster = study.ledger.table("roster")
        current = np.full(study.unit_count, -1)
        at_draw = np.full(study.assignment_count, -1)
        start = 0
        for wave in study.waves:
            end = int(np.searchsorted(roster["seq"], np.int32(wave.entry.seq)))
            current[roster["unit"][start:end]] = address[start:end]
            at_draw[wave.rows] = current[study.assignments["unit"][wave.rows]]
            start = end
        listed = np.flatnonzero(at_draw >= 0)
        return self._described(listed).assign(address=at_draw[listed])

    def _wave_numbers(self, assignments: Ints) -> Ints:
        starts = [wave.rows.start for wave in self._study.all_waves]
        return np.searchsorted(starts, assignments, side="right")

    def _described(self, assignments: Ints) -> pd.DataFrame:
        study = self._study
        unit = study.assignments["unit"][assignments]
        wave = self._wave_numbers(assignments)
        return pd.DataFrame({"assignment": assignments, "wave": wave, "unit": unit, "who": subjects(study, unit)})

    def _unlisted(self, had: pd.DataFrame) -> pd.DataFrame:
        """The links for addresses that units have `had`, in the waves that did not list those addresses."""
        study = self._study
        rows = study.rows_of(study.waves)
        theirs = rows[np.isin(study.assignments["unit"][rows], had["unit"])]
        links = self._described(theirs).merge(had.drop_duplicates())
        listed = self._links.groupby("address")["who"].agg(["min", "max"]).reindex(links["address"])
        for_others = ((listed["min"] < links["who"].to_numpy()) | (listed["max"] > links["who"].to_numpy())).to_numpy()
        keys = ["address", "wave"]
        in_wave = pd.MultiIndex.from_frame(links[keys]).isin(pd.MultiIndex.from_frame(self._links[keys]))
        return links[~for_others & ~in_wave]

    def in_wave(self, number: int) -> Ints:
        """For each row, one of the wave's assignments that its address stands for, or −1."""
        start, end = np.searchsorted(self._links["wave"], [number, number + 1])
        links = self._links.iloc[start:end]
        return self._for_rows(links["address"].to_numpy(), links["assignment"].to_numpy())

    @property
    def in_several_waves(self) -> Bools:
        """The rows whose address stands for assignments of more than one wave."""
        address, wave = (self._links[name].to_numpy() for name in ("address", "wave"))
        return np.asarray(self._for_rows(address, wave) != self._for_rows(address[::-1], wave[::-1]))

    def recipients(self, assignment: Ints) -> Recipients:
        """Everyone whom the rows are about, given one `assignment` of each (−1 for a row that is nobody's)."""
        placed = np.flatnonzero(assignment >= 0)
        wave = self._wave_numbers(assignment[placed])
        links = self._links[np.isin(self._links["wave"], pd.unique(wave))]
        if links["address"].is_unique:
            return Recipients(placed, assignment[placed])
        rows = pd.DataFrame({"row": placed, "address": self._address[placed], "wave": wave})
        pairs = rows.merge(links, on=["address", "wave"])
        return Recipients(pairs["row"].to_numpy(), pairs["assignment"].to_numpy())
