"""Results as self-contained pages, and as files."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from fieldwave.reports import tables, wording
from fieldwave.reports.figures import analysis as figures
from fieldwave.reports.figures import audit as audit_figures
from fieldwave.reports.figures import panel as panel_figures
from fieldwave.reports.figures import plan as plan_figures
from fieldwave.reports.figures import policy as policy_figures
from fieldwave.reports.results.document import Document
from fieldwave.storage.files import write_bytes
from fieldwave.storage.tables.writers import to_csv

TYPESET_ROWS = 5000  # longer tables come as CSV only


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("fieldwave.reports", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.globals.update(
        figures=figures,
        audit_figures=audit_figures,
        plan_figures=plan_figures,
        panel_figures=panel_figures,
        policy_figures=policy_figures,
        tables=tables,
        wording=wording,
        version=version("fieldwave"),
    )
    return environment


def render(document: Document) -> str:
    return _templates().get_template(f"{document.template}.html").render(r=document)


def save(document: Document, folder: Path) -> Path:
    page = render(document)
    prefix = "" if document.page == "report" else f"{document.page}_"
    for name, table in document.tables().items():
        write_bytes(folder / f"{prefix}{name}.csv", to_csv(table))
        if len(table) <= TYPESET_ROWS:
            write_bytes(folder / "tables" / f"{prefix}{name}.md", tables.to_markdown(table).encode())
            write_bytes(folder / "tables" / f"{prefix}{name}.tex", tables.to_latex(table).encode())
    write_bytes(folder / f"{document.page}.json", document.to_json().encode())
    return write_bytes(folder / f"{document.page}.html", page.encode())  # last, so that it vouches for the rest
