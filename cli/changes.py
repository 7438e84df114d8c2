"""Commands that change a running study."""

from pathlib import Path
from typing import Literal

import click

import fieldwave
from fieldwave.cli.shared import example, folder

reason = click.option("--reason", required=True, help="Recorded for good and printed in the report, so name no person.")
wave = click.option("--wave", type=int, required=True, help="The wave's number.")


@example('amend my-study --reason "The partner added a fourth script"')
@folder
@reason
def amend(folder: Path, reason: str) -> None:
    """Put an edited experiment.yaml into force: arms, sizes, calendar and so on."""
    click.echo(fieldwave.amend(folder, reason))


@example('confirm my-study --reason "One district has left the programme"')
@folder
@reason
def confirm(folder: Path, reason: str) -> None:
    """Accept a roster or opt-out file that looks damaged, but is right."""
    click.echo(fieldwave.confirm(folder, reason))


@example('pause my-study --reason "Floods"')
@folder
@reason
def pause(folder: Path, reason: str) -> None:
    """Issue no wave until `resume`."""
    click.echo(fieldwave.pause(folder, reason))


@example('resume my-study --reason "Roads are open"')
@folder
@reason
def resume(folder: Path, reason: str) -> None:
    """End a pause."""
    click.echo(fieldwave.resume(folder, reason))


@example('close my-study --wave 3 --reason "The call centre lost one day of logs"')
@folder
@wave
@click.option(
    "--silence",
    type=click.Choice(["missing", "zero"]),
    default="missing",
    show_default=True,
    help="What pending units become.",
)
@reason
def close(folder: Path, wave: int, silence: Literal["missing", "zero"], reason: str) -> None:
    """Stop waiting for a wave's outcomes."""
    click.echo(fieldwave.close(folder, wave, reason, silence))


@example('void my-study --wave 4 --reason "The upload failed and nothing was sent"')
@folder
@wave
@reason
def void(folder: Path, wave: int, reason: str) -> None:
    """Cancel a wave that never went out."""
    click.echo(fieldwave.void(folder, wave, reason))


@example('finish my-study --reason "Funding ended"')
@folder
@reason
def finish(folder: Path, reason: str) -> None:
    """Issue no more waves."""
    click.echo(fieldwave.finish(folder, reason))


@example('export my-study --wave 2 --reason "The list was deleted before it was sent"')
@folder
@wave
@reason
def export(folder: Path, wave: int, reason: str) -> None:
    """Write a wave's lost lists again, with the same units and arms."""
    click.echo(fieldwave.export(folder, wave, reason))


@example('mend my-study --reason "The disk failed, and last week\'s backup was restored"')
@folder
@click.option("--end", is_flag=True, help="Issue no more waves if a lost wave cannot be drawn again.")
@reason
def mend(folder: Path, end: bool, reason: str) -> None:
    """Go on after the newest ledger was lost, or the clock was wrong."""
    click.echo(fieldwave.mend(folder, reason, end=end))


@example("erase my-study someone@example.org")
@folder
@click.argument("person")
def erase(folder: Path, person: str) -> None:
    """Remove one person's identifying data from the whole folder.

    PERSON is their id, email address or phone number. This rewrites the roster too, and cannot be undone.
    """
    click.echo(fieldwave.erase(folder, person))


COMMANDS = [amend, confirm, pause, resume, close, void, finish, export, mend, erase]
