"""Which edits a running study can take."""

from fieldwave.design.errors import InputError
from fieldwave.design.messages import first_that_applies
from fieldwave.methods.engine import Engine
from fieldwave.study.session import Session

# What earlier waves' data mean depends on these, so they cannot change once a wave is out.
FIXED = (
    "control", "factors", "roster.id", "roster.cluster", "roster.covariates", "roster.strata", "outcome.column",
    "outcome.sum", "outcome.type", "outcome.better", "export.combine", "stop", "analysis",
)  # fmt: skip


def require_compatible(session: Session, keys: list[str]) -> None:
    old = session.design
    new = session.written
    issued = len(session.study.waves)
    fixed = [key for key in keys if key in FIXED or key.split(".")[0] in FIXED]
    combines = old.mapping.combine, new.mapping.combine
    harmless = combines[0] == combines[1] or combines in (("refuse", "max"), ("refuse", "min"))
    if "export.combine" in fixed and (harmless or not session.ledger.of_kind("file")):
        fixed.remove("export.combine")
    before, after = Engine(old), Engine(new)
    problems = [
        (fixed, f"{', '.join(fixed)} cannot change once a wave is out"),
        (
            new.arms[: len(old.arms)] != old.arms,
            "arms: keep them all in order, add new ones last, and list old ones under retired",
        ),
        (
            new.outcome.secondary[: len(old.outcome.secondary)] != old.outcome.secondary,
            "outcome.secondary: add new ones last",
        ),
        (new.waves.count < issued, f"waves.count: {issued} waves are already out"),
        (bool(old.roster.repeat) != bool(new.roster.repeat), "roster.repeat cannot be switched once a wave is out"),
        (
            session.study.stopped and any(key.startswith("waves") for key in keys),
            "waves: the study has been finished",
        ),
        (
            before.kind != after.kind and (before.contextual or after.contextual),
            "rule.kind: this rule cannot be switched",
        ),
        (
            "evaluation" in session.study.all_waves[-1].entry.body["notes"]
            and {"retired", "waves.count", "rule.evaluation"} & set(keys),
            "arms, the number of waves and the evaluation cannot change once a policy is under evaluation",
        ),
        (before.contextual and new.arms != old.arms, f"arms cannot be added under {before.kind}"),
        (
            before.kind == "rollout" and any(key.startswith(("rule", "waves")) for key in keys),
            "a rollout's plan is fixed",
        ),
    ]
    if problem := first_that_applies(problems):
        raise InputError(f"{session.folder.design_file}: {problem}. Undo that edit.")
