"""Commands that analyse and audit."""

import os
import re
from pathlib import Path
from typing import Any

import click

import fieldwave
from fieldwave.cli.shared import PATH, as_json, columns, example, folder, given, out, show
from fieldwave.design.errors import InputError
from fieldwave.design.phrases import Option, Phrase

level = click.option("--level", type=float, help="Of the intervals. [default: 0.95]")
margin = click.option("--margin", type=float, help="The difference that p-values test. [default: 0]")
reference = click.option(
    "--reference", metavar="ARM", help="The arm that the others are compared with. [default: the control, or the first]"
)
better = click.option("--better", type=click.Choice(["higher", "lower"]), help="[default: higher]")
propensity = columns("--propensity", "The assigned arm's propensity; or one column an arm, such as p_a,p_b or 'p_*'.")
strata = columns("--strata", "Strata that had propensities of their own.")
cluster = click.option("--cluster", metavar="C", help="Clusters that were assigned as a whole.")
all_waves = click.option("--all-waves", is_flag=True, help="Include recent waves that are far less complete.")
count = click.option(
    "--count", metavar="C", help="Each row stands for this many units; its outcome is their successes."
)
missing_codes = columns("--missing-codes", "Numbers in the outcome that stand for no answer, such as -99.", "N,N")
real_codes = columns("--real-codes", "Numbers in the outcome that look like such codes, but are real values.", "N,N")


def _with_propensity(options: dict[str, Any]) -> dict[str, Any]:
    names = options["propensity"]
    return given(options | {"propensity": names[0] if len(names) == 1 else names})


def _refuse(options: list[str], use: str) -> None:
    if options:
        raise InputError(Phrase(Option(options[0]), f" is for the audit of {use}."), "Leave it out.")


@example("report my-study --level 0.9")
@folder
@reference
@level
@margin
@all_waves
@as_json
def report(folder: Path, as_json: bool, **options: Any) -> None:
    """Write reports/report.html from the waves that are complete.

    With another reference, level or margin than the design's, the report goes into a folder of its own in reports/.
    """
    from fieldwave.tasks.reporting.variants import place_of

    result = fieldwave.report(folder, **given(options))
    show(result, as_json, place_of(result, folder / "reports") / "report.html")


@example("analyze log.dta --outcome y --arm treatment --wave date --out results")
@click.argument("file", type=PATH)
@click.option("--outcome", required=True, metavar="C", help="A column, or a weighted sum such as opened=1,donated=5.")
@click.option("--arm", required=True, metavar="C", help="The assigned arm.")
@click.option("--wave", required=True, metavar="C", help="Numbers or dates.")
@propensity
@reference
@better
@level
@margin
@columns("--covariates", "Adjust for these, measured before assignment.")
@columns("--subgroups", "Estimate the contrasts within the levels of these.")
@columns("--secondary", "Further outcomes.")
@strata
@cluster
@click.option("--unit", metavar="C", help="The person, where people appear in several rows.")
@columns("--factors", "Estimate main effects and interactions of these.")
@click.option(
    "--factor-pattern", metavar="TEXT", help="Read the factors from the arm's name: 'P{personal}A{authority}'."
)
@count
@click.option("--sd", metavar="C", help="With --count: the outcome is a mean, and this its standard deviation.")
@click.option("--stopped-early", is_flag=True, help="The study stopped on its data, or is still running.")
@all_waves
@click.option("--test-leader", is_flag=True, help="The rule could starve the reference: test the leading arm too.")
@click.option("--floor-decay", type=float, help="The floor fell as wave^-decay; adds two-point weights.")
@click.option("--horizon", type=int, help="The waves that were planned, for two-point weights.")
@click.option("--targeting", is_flag=True, help="Learn who should get which arm from the covariates, and test it.")
@click.option("--learner", type=click.Choice(["linear", "forest"]), help="For conditional effects. [default: linear]")
@missing_codes
@real_codes
@out
@as_json
def analyze(file: Path, out: Path | None, as_json: bool, **options: Any) -> None:
    """Analyse anyone's log with OLS, BOLS and AW-AIPW."""
    terms = [re.fullmatch(r"\s*(.+?)\s*=\s*([-+]?\d*\.?\d+)\s*", term) for term in options["outcome"].split(",")]
    if all(terms):
        options["outcome"] = {term[1]: float(term[2]) for term in terms if term}
    result = fieldwave.analyze(file, **_with_propensity(options))
    show(result, as_json, result.save(out) if out else None)


@example("audit my-study", "audit log.csv --arm arm --wave wave --propensity p --rule thompson --outcome y")
@click.argument("source", metavar="DIR|FILE", type=PATH)
@click.option(
    "--manifest", "manifests", multiple=True, type=PATH, help="DIR: a manifest that the field partner received."
)
@click.option("--registered", metavar="HASH", help="DIR: the chain head in the pre-registration.")
@click.option("--arm", metavar="C", help="FILE: the assigned arm.")
@click.option("--wave", metavar="C", help="FILE: numbers or dates.")
@propensity
@strata
@cluster
@columns("--covariates", "Check their balance after weighting.")
@count
@click.option("--draw", type=click.Choice(["fixed", "independent"]), help="The claimed kind of draw.")
@click.option("--floor", type=float, help="The claimed floor.")
@click.option("--rule", help="The claimed rule. Each but uniform needs --outcome.")
@click.option("--outcome", metavar="C", help="What the rule learned from.")
@better
@click.option("--reference", metavar="ARM", help="The control, for control_augmented.")
@click.option("--burn-in", type=int, help="The claimed waves of equal shares. [default: 1]")
@click.option("--tolerance", type=float, help="Between the rule's probabilities and the log's. [default: 0.02]")
@out
@as_json
def audit(
    source: Path, out: Path | None, as_json: bool, manifests: tuple[Path, ...], registered: str | None, **options: Any
) -> None:
    """Replay an experiment or a bundle, or test anyone's logged propensities."""
    options = _with_propensity(options)
    if source.is_dir():
        _refuse(list(options), f"a log, but {source} is a folder")
        result = fieldwave.audit(source, manifests=manifests, registered=registered)
        reports = source / "reports"
        if (source / "experiment.yaml").exists() and os.access(reports if reports.exists() else source, os.W_OK):
            out = out or reports
    else:
        _refuse(list(given({"manifest": manifests, "registered": registered})), f"a folder, but {source} is not one")
        if not {"arm", "wave", "propensity"} <= set(options):
            needed = Phrase(Option("arm"), ", ", Option("wave"), " and ", Option("propensity"))
            raise InputError(Phrase(f"{source}: audit takes an experiment's folder, or a file with ", needed, "."))
        result = fieldwave.audit_log(source, **options)
    page = result.save(out) if out else None
    if as_json:
        click.echo(result.to_json())
    else:
        for line in result.finding_lines() + result.gap_lines():
            click.echo(line)
        click.echo(f"{result.verdict} Report: {page}" if page else result.verdict)
    raise SystemExit(0 if result.ok else 1)


@example("bundle my-study for-the-auditor")
@folder
@click.argument("out", type=PATH)
def bundle(folder: Path, out: Path) -> None:
    """Write what an outsider needs to audit the study, without personal data."""
    click.echo(f"Wrote {fieldwave.bundle(folder, out)}. Anyone can check it with: fieldwave audit {out}")


@example("analyze-panel sales.csv --unit state --period year --outcome packs --treated treated")
@click.argument("file", type=PATH)
@click.option("--unit", required=True, metavar="C", help="Who or what is observed.")
@click.option("--period", required=True, metavar="C", help="Numbers or dates.")
@click.option("--outcome", required=True, metavar="C", help="A blank is a gap.")
@click.option("--treated", required=True, metavar="C", help="0 before the unit starts treatment, and 1 from then on.")
@click.option("--lags", type=int, help="Periods after the start in which the effect may still change. [default: 0]")
@level
@missing_codes
@real_codes
@out
@as_json
def analyze_panel(file: Path, out: Path | None, as_json: bool, **options: Any) -> None:
    """Analyse a panel in which units start treatment at different times."""
    result = fieldwave.analyze_panel(file, **given(options))
    show(result, as_json, result.save(out) if out else None)


@example("apply my-study new-roster.csv targeted.csv")
@click.argument("source", metavar="DIR", type=PATH)
@click.argument("roster", type=PATH)
@click.argument("out", type=PATH)
def apply(source: Path, roster: Path, out: Path) -> None:
    """Give a new roster the arms that a report's learned policy chooses."""
    from fieldwave.storage.files import write_bytes
    from fieldwave.storage.tables.writers import to_csv

    if out.exists():
        raise InputError(f"{out} exists.", "Name a new file.")
    frame = fieldwave.apply_policy(source, roster)
    click.echo(f"Wrote {write_bytes(out, to_csv(frame))}: {len(frame):,} rows. These arms are chosen, not randomized.")
    for name, rows in frame.attrs["unknown"].items():
        click.echo(f"'{name}' is blank or unseen in {rows:,} rows.")


COMMANDS = [report, analyze, analyze_panel, apply, audit, bundle]
