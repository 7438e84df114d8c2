"""What every later release owes a kept folder. `python -m tests.released.checks ARCHIVE...` checks whole archives."""

import hashlib
import json
import sys
import tempfile
import zipfile
from pathlib import Path

import pandas as pd

import fieldwave


def listed(folder, wave):
    """A rollout's list names only those who start, and its panel everyone."""
    lists = folder / "outbox" / f"wave-{wave:03d}"
    return pd.read_csv(next(lists.glob("panel.csv"), lists / "assignments.csv"), dtype=str)


def list_hash(folder, wave):
    """Of who got which arm, with what propensity, in the list's order."""
    text = listed(folder, wave)[["id", "arm", "propensity"]].to_csv(index=False, lineterminator="\n")
    return hashlib.sha256(text.encode()).hexdigest()


def respond(folder, wave):
    """Every third unit succeeds."""
    rows = listed(folder, wave)
    outcomes = rows[["id", "wave"]].assign(outcome=(rows.index % 3 == 0) * 1)
    outcomes.to_csv(folder / "inbox" / f"{wave}.csv", index=False)


def kept(archive):
    """The archive's folders, such as "unfinished/strata"."""
    paths = [Path(name) for name in zipfile.ZipFile(archive).namelist()]
    return sorted({"/".join(path.parts[:2]) for path in paths if len(path.parts) > 2})


def unpack(archive, name, home):
    with zipfile.ZipFile(archive) as files:
        files.extractall(home, [each for each in files.namelist() if each.startswith(f"{name}/")])
    return home / name


def check(archive, name, home):
    folder = unpack(archive, name, home)
    if name.startswith("unfinished/"):
        third_lists = json.loads(archive.with_suffix(".json").read_bytes())
        goes_on_to_its_report(folder, third_lists[folder.name])
    elif name.startswith("finished/"):
        opens_whole(folder)
    else:
        assert fieldwave.audit(folder).findings.empty


def goes_on_to_its_report(folder, third_list):
    """Two of three waves are out, and the second's outcomes are in the inbox."""
    assert fieldwave.run(folder).action == "issued"
    assert list_hash(folder, 3) == third_list, folder.name
    respond(folder, 3)
    assert fieldwave.run(folder).action == "finished"
    audit = json.loads((folder / "reports" / "report.json").read_bytes())["audit"]
    assert (audit["ok"], audit["findings"]) == (True, []), audit["findings"]


def opens_whole(folder):
    then = json.loads((folder / "released.json").read_bytes())
    assert fieldwave.status(folder).finished
    assert fieldwave.run(folder).action == "finished"
    now = fieldwave.report(folder).to_dict()
    assert (now["audit"]["ok"], now["audit"]["findings"]) == (True, []), now["audit"]["findings"]
    for key in ("ledger_hash", "flow", "changes", "adoption"):
        assert now.get(key) == then.get(key), key
    table = "arms" if "arms" in then else "lags"
    released = pd.DataFrame(then[table])
    if table == "arms" and "prob_best_pooled" not in released:  # format 1 had only the pooled form
        released = released.rename(columns={"prob_best": "prob_best_pooled"})
    pd.testing.assert_frame_equal(pd.DataFrame(now[table])[list(released)], released)


if __name__ == "__main__":
    for archive in map(Path, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as home:
            for name in kept(archive):
                check(archive, name, Path(home))
                print(archive.stem, name)
