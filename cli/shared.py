"""Options and output that several commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

Option = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path)
folder = click.argument("folder", metavar="DIR", type=PATH)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document and nothing else.")
out = click.option("--out", type=PATH, metavar="DIR", help="Write the HTML report and its tables here.")


def example(*lines: str) -> Callable[[Callable[..., Any]], click.Command]:
    """A command whose help ends in an example."""
    return click.command(epilog="\b\nExample:\n" + "\n".join(f"  fieldwave {line}" for line in lines))


def columns(name: str, help: str, metavar: str = "C,C") -> Option:
    """An option that takes several names, repeated or separated by commas."""

    def split(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> list[str]:
        return [part.strip() for value in values for part in value.split(",") if part.strip()]

    return click.option(name, multiple=True, callback=split, metavar=metavar, help=help)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Leave the defaults to the Python function."""
    return {name: value for name, value in options.items() if value is not None and value != [] and value != ()}


def show_rows(header: list[str], rows: list[list[str]], right: list[bool]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0))
    for name, numeric in zip(header, right, strict=True):
        table.add_column(name, justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 140
    console.print(table)


def show_table(frame: Any, binary: bool = False) -> None:
    from fieldwave.reports import tables

    text = tables.formatted(frame, binary)
    show_rows(list(text), text.to_numpy().tolist(), tables.numeric(frame))


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function of the steps done and the steps in all. The bar is on standard error, in terminals only."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda done, total: None
        return
    with Progress(console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def show(result: Any, as_json: bool, page: Path | None) -> None:
    if as_json:
        return click.echo(result.to_json())
    click.echo("\n".join(result.summary))
    for table in result.headline():
        show_table(table, result.binary)
    for warning in result.warnings:
        click.echo(f"Note: {warning}")
    click.echo(f"Report: {page}" if page else "For the full report with figures, add --out DIR.")
