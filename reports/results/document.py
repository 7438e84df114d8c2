"""What all results share: JSON, a page and files."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, fields
from html import escape
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from pydantic_core import CoreSchema, core_schema

from fieldwave.reports import tables
from fieldwave.storage.file_sets import FileSet
from fieldwave.storage.tables.writers import to_csv

TYPESET_ROWS = 5000  # longer tables come as CSV only


def jsonable(value: Any) -> Any:
    """Plain data for strict JSON: tables become lists of records, and NaN becomes null."""
    if isinstance(value, pd.DataFrame):
        return jsonable(value.to_dict("records"))
    if isinstance(value, dict):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return None
    return value


class Content(NamedTuple):
    name: str
    value: Any
    in_json: bool


@dataclass(frozen=True)
class Document:
    """Results that can be JSON, an HTML page and files. Fields that are hidden from repr stay out of the JSON."""

    page: ClassVar[str]  # the name of its files
    template: ClassVar[str]

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> CoreSchema:
        """A result that is passed as an argument is checked for its type alone."""
        return core_schema.is_instance_schema(cls)

    @property
    def binary(self) -> bool:
        """Whether its estimates are of a 0/1 outcome, which typeset tables show in percentage points."""
        return False

    def _contents(self) -> Iterator[Content]:
        for field in fields(self):
            yield Content(field.name, getattr(self, field.name), field.repr)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as in the JSON. A field that is None is left out."""
        return {name: jsonable(value) for name, value, in_json in self._contents() if in_json and value is not None}

    def to_json(self) -> str:
        """One strict JSON document."""
        return json.dumps(self.to_dict(), allow_nan=False)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, by name."""
        return {name: value for name, value, _ in self._contents() if isinstance(value, pd.DataFrame)}

    def to_html(self) -> str:
        """A self-contained page."""
        from fieldwave.reports.pages import render  # matplotlib is slow to import

        return render(self.template, self)

    def save(self, folder: str | Path) -> Path:
        """Write the page, its JSON and its tables (CSV, Markdown, LaTeX) into `folder`, and return the page's path.

        The tables of an earlier such page that this one lacks are removed, unless they have been edited.
        """
        files = {}
        prefix = "" if self.page == "report" else f"{self.page}_"
        for name, table in self.tables().items():
            files[f"{prefix}{name}.csv"] = to_csv(table)
            if len(table) <= TYPESET_ROWS:
                files[f"tables/{prefix}{name}.md"] = tables.to_markdown(table, self.binary).encode()
                files[f"tables/{prefix}{name}.tex"] = tables.to_latex(table, self.binary).encode()
        files[f"{self.page}.json"] = self.to_json().encode()
        files[f"{self.page}.html"] = self.to_html().encode()  # last, so that it vouches for the rest
        FileSet(Path(folder), self.page).replace(files)
        return Path(folder) / f"{self.page}.html"

    def _repr_html_(self) -> str:
        return f'<iframe sandbox style="width:100%;height:48em;border:0" srcdoc="{escape(self.to_html())}"></iframe>'
