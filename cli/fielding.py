"""Commands that run a study."""

import json
import sys
from pathlib import Path
from typing import Any

import click

import fieldwave
from fieldwave.cli.shared import PATH, as_json, example, folder, progress_bar, show_rows


@example("demo my-demo")
@click.argument("folder", metavar="[DIR]", type=PATH, required=False)
def demo(folder: Path | None) -> None:
    """Run a whole simulated experiment through the real flows."""
    from itertools import count

    from fieldwave.tasks.demo import WAVES

    names = (Path(f"fieldwave-demo-{number}" if number > 1 else "fieldwave-demo") for number in count(1))
    folder = folder or next(name for name in names if not name.exists())
    waves = count(1)
    click.echo("A simulated study: 6 ways to call farmers, 17 waves of 600, at the rates of Kasy and Sautmann (2021).")
    with progress_bar("Simulated waves") as advance:

        def show(done: "fieldwave.Run") -> None:
            advance(next(waves), WAVES + 1)
            if not sys.stderr.isatty():
                click.echo(done.message)

        page = fieldwave.demo(folder, progress=show)
    from fieldwave.study.session import Session
    from fieldwave.tasks.reporting.report import estimate

    click.echo("\n".join(["", *estimate(Session(folder)).summary, ""]))
    click.echo(f"All of this is simulated. Open {page}, look into {folder / 'outbox'}, or try:")
    click.echo(f"  fieldwave status {folder}\n  fieldwave audit {folder}")


@example("init my-study")
@folder
def init(folder: Path) -> None:
    """Start a folder with a commented experiment.yaml to edit."""
    click.echo(f"Wrote {fieldwave.init(folder)}. Edit it, add roster.csv, then: fieldwave run {folder}")
    click.echo("Back up secret.key and keep it private: every draw depends on it.")


@example("register my-study")
@folder
@as_json
def register(folder: Path, as_json: bool) -> None:
    """Fix the design, and print the hashes for a pre-registration."""
    hashes = fieldwave.register(folder)
    click.echo(json.dumps(hashes) if as_json else "\n".join(f"{name:<15} {value}" for name, value in hashes.items()))


@example("run my-study")
@folder
@as_json
def run(folder: Path, as_json: bool) -> None:
    """Take in outcomes and issue the wave that is due; after the last, report."""
    done = fieldwave.run(folder)
    click.echo(done.to_json() if as_json else str(done))


@example("serve my-study --every 60")
@folder
@click.option(
    "--every",
    type=click.FloatRange(0.1),
    default=15.0,
    show_default=True,
    help="Minutes between looks at the outcomes.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=4200, show_default=True, help="Of the local Prefect server."
)
def serve(folder: Path, every: float, port: int) -> None:
    """Keep the study running on its schedule, until interrupted."""
    from datetime import timedelta

    fieldwave.serve(folder, every=timedelta(minutes=every), port=port, say=click.echo)


@example("status my-study --blind")
@folder
@click.option("--blind", is_flag=True, help="Hide the arms' results and sizes.")
@as_json
def status(folder: Path, blind: bool, as_json: bool) -> None:
    """Show where the study stands and what happens next."""
    found = fieldwave.status(folder, blind=blind)
    if as_json:
        return click.echo(found.to_json())
    left = "" if found.available is None else f", {found.available:,} units available"
    click.echo(f"{found.name}: {found.waves_issued} of {found.waves_planned} waves issued{left}")

    def cell(value: Any) -> str:
        if value is None:
            return "–"
        return value if isinstance(value, str) else format(value, ",.3f" if isinstance(value, float) else ",")

    header = [name.replace("prob_best", "P(best)").replace("_", " ") for name in found.arms[0]]
    show_rows(
        header, [[cell(value) for value in arm.values()] for arm in found.arms], [name != "arm" for name in header]
    )
    click.echo("\n".join([found.next, *found.notes]))


@example("check my-study export.csv")
@folder
@click.argument("file", type=PATH)
@as_json
def check(folder: Path, file: Path, as_json: bool) -> None:
    """Show how an outcome file would be read, and change nothing."""
    from fieldwave.reports.results.preview import preview_lines

    found = fieldwave.check(folder, file)
    click.echo(json.dumps(found) if as_json else "\n".join(preview_lines(found)))


COMMANDS = [demo, init, register, run, serve, status, check]
