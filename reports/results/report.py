"""A report is an opening and a list of sections. Each section brings its own fields, sentences and part of the page."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeVar

import pandas as pd

from fieldwave.reports.about import About
from fieldwave.reports.blocks import Block
from fieldwave.reports.results.document import Content, Document


class Section:
    """Every method has a default, so a section defines only what it has to say."""

    fields: ClassVar[tuple[str, ...]] = ()  # its attributes that are the result's too: in JSON and, if tables, as CSV
    csv_only: ClassVar[tuple[str, ...]] = ()  # those of them that are too long for the JSON

    def sentences(self) -> list[str]:
        """For the report's opening."""
        return []

    def warnings(self) -> list[str]:
        return []

    def headline(self) -> list[pd.DataFrame]:
        """The tables that a terminal shows."""
        return []

    def blocks(self) -> Iterable[Block]:
        """Its part of the page. Import figures here, so that matplotlib is loaded only for a page."""
        return []


S = TypeVar("S", bound=Section)


@dataclass(frozen=True, kw_only=True, repr=False)
class Report(Document):
    page = "report"

    summary: list[str]
    warnings: list[str]
    about: About = field(repr=False)
    sections: tuple[Section, ...] = field(default=(), repr=False)
    optional: tuple[str, ...] = field(default=(), repr=False)  # fields that are None unless a section has them

    @property
    def binary(self) -> bool:
        return self.about.binary

    def __getattr__(self, name: str) -> Any:
        """The sections' fields."""
        for section in vars(self).get("sections", ()):
            if name in section.fields:
                return getattr(section, name)
        if name in vars(self).get("optional", ()):
            return None
        raise AttributeError(f"{type(self).__name__} has no field '{name}'")

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *self.optional, *(content.name for content in self._contents())}

    def _contents(self) -> Iterator[Content]:
        yield from super()._contents()
        for section in self.sections:
            for name in section.fields:
                yield Content(name, getattr(section, name), name not in section.csv_only)

    def section(self, kind: type[S]) -> S | None:
        """The section of this type, if the report has one."""
        return next((section for section in self.sections if isinstance(section, kind)), None)

    def with_section(self, section: Section) -> Self:
        """The report with one more section at its end."""
        return replace(
            self,
            sections=(*self.sections, section),
            summary=self.summary + section.sentences(),
            warnings=self.warnings + section.warnings(),
        )

    def headline(self) -> list[pd.DataFrame]:
        """The tables that a terminal shows."""
        return [table for section in self.sections for table in section.headline()]
