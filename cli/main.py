"""The `fieldwave` command. Commands import what they need only when they run."""

import gc
import io
import sys
from typing import Any

import click

from fieldwave.cli import analysis, changes, fielding, planning
from fieldwave.design.errors import InputError

SECTIONS = {
    "Run a study": fielding.COMMANDS,
    "Change a running study": changes.COMMANDS,
    "Plan, analyse and audit": [planning.plan, *analysis.COMMANDS],
}


class Fieldwave(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # Windows' redirected output has no minus sign
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"Error: {error.shown()}", err=True)
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f" ({error.filename})" if error.filename else ""
            click.echo(
                f"Error: {error.strerror or error}{place}. Put that right and run again; nothing is lost.", err=True
            )
        ctx.exit(2)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{each.name:<13}", each.get_short_help_str(80)) for each in commands])


@click.group(
    cls=Fieldwave,
    commands=[command for commands in SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Example: fieldwave demo\n\nExit codes: 0 done or waiting, 1 an audit found a fault, 2 bad input.",
)
@click.version_option(package_name="fieldwave")
def main() -> None:
    """Run adaptive field experiments in waves: randomized lists, logged propensities and valid intervals."""
    # The libraries leave a million lasting objects, and searching them for garbage takes a fifth of a short command.
    gc.set_threshold(200_000)
