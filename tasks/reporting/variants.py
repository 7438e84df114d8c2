"""Reports that ask another question than the design registered. Each has a folder of its own."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from fieldwave.design.model import Design
from fieldwave.reports.results.report import Report, Section

LONGEST_NAME = 30  # of an arm, in a folder's name


@dataclass(frozen=True)
class Variant(Section):
    fields = ("variant",)

    asked: dict[str, str | float]  # the options that differ from the design
    registered: dict[str, str | float]
    folder: str  # within reports/

    @classmethod
    def of(cls, design: Design, reference: str, level: float, margin: float, all_waves: bool) -> Self | None:
        """None if these are the design's own."""
        registered: dict[str, str | float] = {
            "reference": design.reference,
            "level": design.analysis.level,
            "margin": design.analysis.margin,
            "all_waves": False,
        }
        given: dict[str, str | float] = {
            "reference": reference,
            "level": level,
            "margin": margin,
            "all_waves": all_waves,
        }
        asked = {name: value for name, value in given.items() if value != registered[name]}
        if not asked:
            return None
        spelt = {"reference": _arm_in_a_path(design, reference), "level": float(level), "margin": float(margin)}
        words = [f"{name}-{spelt[name]}" if name in spelt else "all-waves" for name in asked]
        return cls(asked, registered, "variant-" + "_".join(words))

    @property
    def variant(self) -> dict[str, str | float]:
        return self.asked | {"folder": self.folder}

    def marked(self, result: Report) -> Report:
        """The report, opening with the words that it is a variant."""
        said = {
            name: f"the {name} is {value} in place of {self.registered[name]}" for name, value in self.asked.items()
        }
        if "all_waves" in said:
            said["all_waves"] = "no wave is held back as incomplete"
        changes = said.values()
        opening = f"This is not the registered analysis: {', and '.join(changes)}."
        return replace(result.with_section(self), summary=[opening, *result.summary])


def place_of(result: Report, reports: Path) -> Path:
    """The folder for a study's report."""
    variant = result.section(Variant)
    return reports / variant.folder if variant else reports


def _arm_in_a_path(design: Design, arm: str) -> str:
    """Its number tells it from an arm whose name differs only in case or punctuation."""
    words = re.findall(r"\w+", arm[:LONGEST_NAME])
    return "-".join([str(design.arms.index(arm) + 1), *words])
