"""The labels of covariates' categories. They may be people's names, so the ledger has only keyed stand-ins."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property

from fieldwave.methods.covariates import Covariate
from fieldwave.methods.draw import keys
from fieldwave.storage.files import read_bytes, write_bytes
from fieldwave.storage.folder import Folder

_OPENING = "label-"


class Labels:
    """A file in private/ has each stand-in's label. If it is lost, the roster's copy gives those still in use."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.path = folder.private / "labels.json"

    @cached_property
    def by_stand_in(self) -> dict[str, str]:
        try:
            return dict(json.loads(read_bytes(self.path)))
        except ValueError:  # which a missing file raises too
            return {}

    def _stand_ins(self, labels: list[str]) -> list[str]:
        tags = keys.tags(self.folder.read_secret(), "label", map(str.encode, labels))
        return [f"{_OPENING}{tag:016x}" for tag in tags]

    def withheld(self, codebook: list[Covariate]) -> list[Covariate]:
        """The codebook for the ledger. Ordered levels are kept, since the design lists them."""
        recordable = []
        for covariate in codebook:
            if covariate.kind == "categorical":
                stand_ins = self._stand_ins(covariate.levels)
                self._keep(dict(zip(stand_ins, covariate.levels, strict=True)))
                covariate = replace(covariate, levels=stand_ins)
            recordable.append(covariate)
        return recordable

    def disclosed(self, codebook: list[Covariate], labels: Mapping[str, Collection[str]]) -> list[Covariate]:
        """The ledger's codebook with these labels of each covariate in place of their stand-ins."""
        wanted = [list(labels.get(covariate.name, ())) for covariate in codebook]
        named = [dict(zip(self._stand_ins(each), each, strict=True)) for each in wanted]
        return list(map(_renamed, codebook, named))

    def restored(self, codebook: list[Covariate]) -> list[Covariate]:
        """The ledger's codebook with its labels."""
        return [self._restored(each) if each.kind == "categorical" else each for each in codebook]

    def _restored(self, covariate: Covariate) -> Covariate:
        known = self.by_stand_in
        if any(level.startswith(_OPENING) and level not in known for level in covariate.levels):
            known = self._from_roster(covariate.name) | known
        stand_ins = self._stand_ins(covariate.levels) if known else []
        relabelled = {
            level: known[key] for level, key in zip(covariate.levels, stand_ins, strict=False) if key in known
        }
        return _renamed(covariate, known | relabelled)

    def _from_roster(self, column: str) -> dict[str, str]:
        from fieldwave.storage.people import identities

        path = self.folder.people
        if not path.exists() or column not in (people := identities.people_from(read_bytes(path), str(path))):
            return {}
        labels = people.distinct(column)[1].tolist()
        return dict(zip(self._stand_ins(labels), labels, strict=True))

    def relabel(self, new: dict[str, str]) -> None:
        """Call these labels by others from now on, also where a ledger of format 1 spells them out."""
        self._keep(dict(zip(self._stand_ins(list(new)), new.values(), strict=True)))

    def _keep(self, labels: dict[str, str]) -> None:
        if not labels.items() <= self.by_stand_in.items():
            self.by_stand_in.update(labels)
            write_bytes(self.path, json.dumps(self.by_stand_in, ensure_ascii=False, indent=1).encode(), mode=0o600)


def _renamed(covariate: Covariate, new: dict[str, str]) -> Covariate:
    return replace(covariate, levels=[new.get(level, level) for level in covariate.levels])
