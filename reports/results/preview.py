"""How an outcome file would be read."""

from typing import TypedDict


class Preview(TypedDict):
    """What a file would add to the study. Its ledger entry's fields are keys too."""

    summary: str
    waves: list[int]  # those that it has rows of
    observed: int  # outcomes that are new or changed
    mean: float | None  # of those
    missing: int  # pending units that it reports as blank
    still_pending: int


def preview_lines(preview: Preview) -> list[str]:
    waves = ", ".join(map(str, preview["waves"])) or "none"
    added = f"{preview['observed']:,} outcomes"
    if preview["mean"] is not None:
        added += f" (their mean is {preview['mean']:.3g})"
    return [
        preview["summary"],
        f"Waves: {waves}; it passed validation.",
        f"It would add {added} and {preview['missing']:,} missing, leaving {preview['still_pending']:,} pending.",
    ]
