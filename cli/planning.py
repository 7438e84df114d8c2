"""The plan command."""

from pathlib import Path
from typing import Any

import click

import fieldwave
from fieldwave.cli.shared import PATH, Option, as_json, columns, example, folder, given, progress_bar, show


def numbers(name: str, help: str) -> Option:
    def parse(_: click.Context, __: click.Parameter, text: str | None) -> list[float] | None:
        try:
            return None if text is None else [float(part) for part in text.split(",")]
        except ValueError:
            raise click.BadParameter("write numbers with decimal points, separated by commas: 0.16,0.19") from None

    return click.option(name, callback=parse, metavar="X,X", help=help)


@example("plan my-study --truth 0.16,0.19,0.18", "plan my-study --truth 0.16,0.19,0.18 --aim prove --power 0.8")
@folder
@numbers("--truth", "Each arm's true mean, in the design's order.")
@click.option("--spread", type=float, help="Draw the true means anew in each study, with this standard deviation.")
@click.option("--sd", type=float, help="Of a continuous outcome within an arm.")
@click.option("--pilot", type=PATH, help="Take the truth from this file instead: columns arm and the outcome.")
@click.option("--effect", type=float, help="For a rollout: the total effect to plant in the pilot's panel.")
@click.option("--drift", type=float, help="Every mean moves from -drift to +drift.")
@click.option("--delay", type=int, help="Further waves that go out before a wave's outcomes are in.")
@numbers("--missing", "The share of outcomes that are missing: one, or one an arm.")
@numbers("--strata-shifts", "What each of some equal strata adds to every mean.")
@click.option("--cluster-size", type=int, help="Units in a cluster.")
@click.option("--icc", type=float, help="The intraclass correlation.")
@columns("--compare", "Rules to compare; a plain trial is always among them.")
@click.option(
    "--aim",
    type=click.Choice(["best", "help", "prove"]),
    help="Search for the design that finds the best arm, helps participants, or proves a gain.",
)
@click.option("--power", type=float, help="Find the sample size for this power.")
@click.option("--replicates", type=int, help="Simulated studies for each design. [default: 2000]")
@click.option("--seed", type=int, help="[default: 0]")
@click.option("--dask", metavar="ADDRESS", help="Run as a Prefect flow on this Dask scheduler, or on 'local'.")
@as_json
def plan(folder: Path, dask: str | None, as_json: bool, **options: Any) -> None:
    """Simulate designs before fielding one, and write reports/plan.html."""
    if dask is not None:
        result = fieldwave.plan_on_dask(folder, dask, **given(options))
    else:
        with progress_bar("Simulating") as advance:
            result = fieldwave.plan(folder, progress=advance, **given(options))
    show(result, as_json, result.save(folder / "reports"))
    if not as_json:
        click.echo(f"\nFor experiment.yaml:\n{result.yaml}", nl=False)
