import shutil

import duckdb
import pandas as pd
import pytest

import fieldwave
from fieldwave.methods.draw.keys import wave_key
from fieldwave.storage.ledger import database
from fieldwave.storage.ledger.chain import TABLES, Ledger
from fieldwave.storage.ledger.entries import BODIES
from tests.support.field import SECRET, Field, cli, strict_json

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = Field(tmp_path_factory.mktemp("audit"))
    study.registered = fieldwave.register(study.root)
    study.complete()
    return study


def entry_of(study, kind, number):
    return study.study.ledger.of(BODIES[kind])[number - 1].seq


def sql(statement):
    def tamper(study):
        places = {
            "wave2": entry_of(study, "wave", 2),
            "wave3": entry_of(study, "wave", 3),
            "file2": entry_of(study, "file", 2),
        }
        with duckdb.connect(study.root / "experiment.duckdb") as connection:
            connection.execute(statement.format(**places))

    return tamper


def in_file(pattern, change):
    def tamper(study):
        (path,) = study.root.glob(pattern)
        path.write_text(change(path.read_text()))

    return tamper


def rebuilt(kind, number, change):
    """A forger who changes one entry, hashes the chain anew and rewrites the manifests to match."""

    def tamper(study):
        old, new, target = study.study.ledger, Ledger([]), entry_of(study, kind, number)
        for entry in old.entries:
            body = entry.body.model_dump(mode="json")
            tables = {
                name: {column: old.rows(name, entry.seq)[column].copy() for column in TABLES[name]}
                for name in entry.rows
            }
            if entry.seq == target:
                change(body, **tables)
            new.append(entry.time, BODIES[entry.kind].model_validate(body), **tables)
            forged = new.entries[-1]
            if entry.kind == "wave":
                in_file(
                    f"outbox/wave-00{body['wave']}/manifest.json",
                    lambda text, a=entry, b=forged: text.replace(a.hash, b.hash),
                )(study)
        (study.root / "experiment.duckdb").unlink()
        (study.root / "private" / "witness.json").unlink()
        database.save(study.root / "experiment.duckdb", new)

    return tamper


def swap_arms(body, assignments, **_):
    arm = assignments["arm"]
    pair = [0, (arm != arm[0]).argmax()]
    arm[pair] = arm[pair[::-1]]


def shift_weight(body, weights, **_):
    weights["weight"][:2] += [10**6, -(10**6)]


def other_member(body, assignments, **_):
    assignments["unit"][-1] = next(unit for unit in range(199, 0, -1) if unit not in assignments["unit"])


def flip_outcome(body, outcomes):
    outcomes["value"][0] = 1 - outcomes["value"][0]


def swap_lists(study):
    one, other = (study.list_path(wave).parent for wave in (1, 2))
    one.rename(study.root / "aside")
    other.rename(one)
    (study.root / "aside").rename(other)


def archive(study):
    return next(study.root.glob(f"private/archive/{study.study.files[1].body.sha256[:20]}*"))


LIST = "outbox/wave-002/assignments.csv"
TAMPERING = {
    "an arm in a list": (in_file(LIST, lambda text: text.replace(",control,", ",short,", 1)), ("lists", 2)),
    "a propensity in a list": (in_file(LIST, lambda text: text.replace(",0.", ",0.0", 1)), ("lists", 2)),
    "a row deleted from a list": (in_file(LIST, lambda text: text[: text.rindex("\n", 0, -1) + 1]), ("lists", 2)),
    "a row added to a list": (in_file(LIST, lambda text: text + "friend,2,short,0.5,,,\n"), ("lists", 2)),
    "a sending file": (in_file("outbox/wave-002/send/01*", lambda text: text.replace("@", "x@", 1)), ("lists", 2)),
    "an extra sending file": (lambda study: (study.list_path(2).parent / "send" / "final.csv").touch(), ("lists", 2)),
    "two lists swapped": (swap_lists, ("manifests", 1)),
    "a manifest's counts": (
        in_file("outbox/wave-002/manifest.json", lambda text: text.replace('"control": ', '"control": 1', 1)),
        ("manifests", 2),
    ),
    "an arm in the ledger": (sql("UPDATE assignments SET arm = 0 WHERE seq = {wave2} AND arm = 2"), ("arms", 2)),
    "a propensity in the ledger": (sql("UPDATE weights SET weight = weight + 1 WHERE seq = {wave2}"), ("chain", 2)),
    "an outcome in the ledger": (
        sql("UPDATE outcomes SET value = 1 - value WHERE seq = {file2} AND assignment = 70"),
        ("outcomes", 2),
    ),
    "a deleted outcome": (sql("DELETE FROM outcomes WHERE assignment = 70"), ("outcomes", 2)),
    "a deleted assignment": (sql("DELETE FROM assignments WHERE seq = {wave2} AND arm = 0"), ("chain", 2)),
    "two waves swapped": (
        sql("UPDATE assignments SET seq = {wave2} + {wave3} - seq WHERE seq IN ({wave2}, {wave3})"),
        ("members", 2),
    ),
    "a deleted entry": (sql("DELETE FROM entries WHERE seq = {wave2} - 1"), ("chain", 2)),
    "a garbled entry": (sql("UPDATE entries SET body = 'x' WHERE seq = {wave2}"), ("chain", None)),
    "a ledger cut short": (sql("DELETE FROM entries WHERE seq >= {wave3}"), ("manifests", 3)),
    "an edited design": (lambda study: study.edit(rule={"floor": 0.1}), ("design", None)),
    "a wrong key": (lambda study: (study.root / "secret.key").write_text("ab" * 32), ("keys", 1)),
    "an edited archive": (lambda study: archive(study).write_text("id,outcome\n"), ("outcomes", 2)),
    "a deleted archive": (lambda study: archive(study).unlink(), ("outcomes", 2)),
    "rebuilt: arms": (rebuilt("wave", 2, swap_arms), ("arms", 2)),
    "rebuilt: propensities": (rebuilt("wave", 2, shift_weight), ("probabilities", 2)),
    "rebuilt: a member": (rebuilt("wave", 2, other_member), ("members", 2)),
    "rebuilt: an outcome": (rebuilt("file", 2, flip_outcome), ("probabilities", 3)),
    "rebuilt: the design": (
        rebuilt("design", 1, lambda body: body["design"]["rule"].update(floor=0.3)),
        ("probabilities", 3),
    ),
    "rebuilt: outcomes ignored": (rebuilt("wave", 3, lambda body, **_: body.update(saw=3)), ("timing", 3)),
}


def test_an_untouched_experiment_passes(finished):
    result = cli("audit", finished.root, "--json", "--registered", finished.registered["chain_head"])
    found = strict_json(result.stdout)
    assert (result.exit_code, found["ok"], found["findings"], found["registration"]) == (
        0,
        True,
        [],
        finished.registered,
    )


@pytest.mark.parametrize("kind", TAMPERING)
def test_tampering_is_caught_and_located(finished, tmp_path, kind):
    study = finished.copy(tmp_path / "copy")
    tamper, place = TAMPERING[kind]
    tamper(study)
    assert place in study.faults()
    assert ("lists", 1) not in study.faults() or kind in ("two lists swapped", "a wrong key", "a garbled entry")


def test_a_rebuilt_chain_that_agrees_with_itself_fails_against_outside_evidence(finished, tmp_path):
    study = finished.copy(tmp_path / "copy")
    rebuilt("roster", 1, lambda body, **_: body.update(fingerprint="other"))(study)
    assert study.faults() == set()
    result = cli("audit", study.root, "--manifest", finished.list_path(2).with_name("manifest.json"))
    assert (result.exit_code, "Fault, wave 2 (manifests)" in result.stdout) == (1, True)
    assert not fieldwave.audit(study.root, registered=finished.registered["chain_head"]).ok


def test_a_bundle_is_audited_elsewhere_and_gives_nothing_away(finished, tmp_path):
    bundle = shutil.move(fieldwave.bundle(finished.root, tmp_path / "bundle"), tmp_path / "elsewhere")
    assert cli("audit", bundle).exit_code == 0
    everything = "".join(path.read_text() for path in bundle.rglob("*.*"))
    assert wave_key(bytes.fromhex(SECRET), 3).hex() in everything
    assert not any(
        secret in everything for secret in (SECRET, wave_key(bytes.fromhex(SECRET), 4).hex(), "example.org", "Person")
    )
    rows = pd.read_csv(bundle / "assignments.csv")
    rows.loc[100, "arm"] = (rows.loc[100, "arm"] + 1) % 3
    rows.to_csv(bundle / "assignments.csv", index=False)
    assert "wave 2 (arms)" in cli("audit", bundle).stdout


def test_a_wrong_delivery_is_found_and_analysed_as_assigned(field):
    study = field()
    study.run()
    study.drop("1.csv", study.outcomes(1).assign(arm=study.listed(1)["arm"].replace("short", "Personal")))
    study.run()
    assert study.faults() == {("delivery", 1)}
    assert list(fieldwave.report(study.root).arms["n"]) == [20, 20, 20]
