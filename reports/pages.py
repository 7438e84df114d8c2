"""Results as self-contained pages."""

from functools import cache
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from fieldwave.reports import tables, wording
from fieldwave.reports.figures import audit, panel, plan


@cache
def _templates() -> Environment:
    loader = PackageLoader("fieldwave.reports", "templates")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.globals.update(
        audit_figures=audit,
        panel_figures=panel,
        plan_figures=plan,
        tables=tables,
        wording=wording,
        version=version("fieldwave"),
    )
    return environment


def render(template: str, result: object) -> str:
    return _templates().get_template(f"{template}.html").render(r=result)
