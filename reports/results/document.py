"""What all results share: JSON, a page and files."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def jsonable(value: Any) -> Any:
    """Plain data for strict JSON: tables become lists of records, and NaN becomes null."""
    if isinstance(value, pd.DataFrame):
        return jsonable(value.to_dict("records"))
    if isinstance(value, dict):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not np.isfinite(value) else value


class Document:
    """A dataclass of results that can be JSON, an HTML report and files. Fields hidden from repr stay out of JSON."""

    page = template = ""  # the names of its files and of its template

    def to_dict(self) -> dict[str, Any]:
        shown = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}  # type: ignore[arg-type]
        return dict(jsonable({name: value for name, value in shown.items() if value is not None}))

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    def tables(self) -> dict[str, pd.DataFrame]:
        found = {each.name: getattr(self, each.name) for each in fields(self)}  # type: ignore[arg-type]
        return {name: value for name, value in found.items() if isinstance(value, pd.DataFrame)}

    def to_html(self) -> str:
        """A self-contained page."""
        from fieldwave.reports.pages import render

        return render(self)

    def save(self, folder: str | Path) -> Path:
        """Write the page, its JSON and its tables (CSV, Markdown, LaTeX) into `folder`, and return the page's path."""
        from fieldwave.reports.pages import save

        return save(self, Path(folder))

    def _repr_html_(self) -> str:
        from html import escape

        return f'<iframe sandbox style="width:100%;height:48em;border:0" srcdoc="{escape(self.to_html())}"></iframe>'
