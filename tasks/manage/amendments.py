"""Which edits a running study can take."""

from fieldwave.design.errors import InputError
from fieldwave.design.model import Design
from fieldwave.study.session import Session
from fieldwave.study.state import Study
from fieldwave.tasks.kinds import kind_of

# What earlier waves' data mean depends on these, so they cannot change once a wave is out.
FIXED = (
    "control", "factors", "roster.id", "roster.cluster", "roster.covariates", "roster.strata", "outcome.column",
    "outcome.sum", "outcome.type", "outcome.better", "export.combine", "stop", "analysis",
)  # fmt: skip


def require_compatible(session: Session, keys: list[str]) -> None:
    """Refuse experiment.yaml, which differs in `keys`, if the waves that are out cannot be kept under it."""
    study = session.study
    new = session.written
    problem = (
        _data_problem(study, new, keys)
        or _rule_problem(study, new, keys)
        or kind_of(study.design).cannot_amend(study, keys)
    )
    if problem:
        raise InputError(f"{session.folder.design_file}: {problem}.", "Undo that edit.")


def added_outcomes(session: Session) -> list[str]:
    """The secondary outcomes that experiment.yaml has and the design in force lacks."""
    return [name for name in session.written.outcome.secondary if name not in session.design.outcome.secondary]


def _data_problem(study: Study, new: Design, keys: list[str]) -> str | None:
    old = study.design
    fixed = [key for key in keys if key in FIXED or key.split(".")[0] in FIXED]
    # Under `refuse` each unit has one value, which is also its highest and its lowest.
    same_values = old.export.combine == "refuse" and new.export.combine in ("max", "min")
    if "export.combine" in fixed and (same_values or not study.files):
        fixed.remove("export.combine")
    if fixed:
        return f"{', '.join(fixed)} cannot change once a wave is out"
    if new.arms[: len(old.arms)] != old.arms:
        return "arms: keep them all in order, add new ones last, and list old ones under retired"
    if new.outcome.secondary[: len(old.outcome.secondary)] != old.outcome.secondary:
        return "outcome.secondary: keep them all in order, and add new ones last"
    if list(new.outcome.sum) != list(old.outcome.sum):  # the ledger knows a column by its place
        return "outcome.sum: keep its columns in their order"
    if new.waves.count < len(study.waves):
        return f"waves.count: {len(study.waves)} waves are already out"
    if bool(old.roster.repeat) != bool(new.roster.repeat):
        return "roster.repeat cannot be switched once a wave is out"
    if old.roster.clustered != new.roster.clustered:
        return "roster.shared cannot change to or from household once a wave is out, as it decides what is randomized"
    if study.stopped and new.waves != old.waves:
        return "waves: the study has been finished"
    return None


def _rule_problem(study: Study, new: Design, keys: list[str]) -> str | None:
    before = study.engine
    another_kind = type(kind_of(new)) is not type(kind_of(study.design))
    if before.kind != new.rule.kind and (before.contextual or another_kind):
        return "rule.kind: this rule cannot be switched"
    if study.all_waves[-1].drawn.notes.evaluation and {"retired", "waves.count", "rule.evaluation"} & set(keys):
        return "arms, the number of waves and the evaluation cannot change once a policy is under evaluation"
    if before.contextual and new.arms != study.design.arms:
        return f"arms cannot be added under {before.kind}"
    return None
