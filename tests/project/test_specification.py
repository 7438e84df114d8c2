"""docs/draw.md, re-implemented from that page. Everything above the tests uses the standard library alone."""

import csv
import hashlib
import json
import struct
from collections import defaultdict
from itertools import accumulate

import pytest

import fieldwave
from tests.support.field import people

pytestmark = pytest.mark.slow

B = 10**9
TYPES = {
    "roster": "qQQbiQ",
    "contacts": "qQi",
    "assignments": "qiii",
    "weights": "iii",
    "covariates": "b",
    "outcomes": "qiddQ",
}


def frame(*parts):
    parts = [part.encode() if isinstance(part, str) else part for part in ("fieldwave/1", *parts)]
    return b"".join(len(part).to_bytes(8, "big") + part for part in parts)


def sha(*parts):
    return hashlib.sha256(frame(*parts)).digest()


def word(key, label, i):
    return int.from_bytes(hashlib.shake_256(frame(label, key)).digest(8 * i + 8)[-8:], "big")


def read(folder):
    entries, previous = json.loads((folder / "entries.json").read_text()), ""
    for entry in entries:
        previous = sha("entry", previous, str(entry["seq"]), entry["kind"], entry["at"], entry["body"]).hex()
        assert previous == entry["hash"]
        entry["body"] = json.loads(entry["body"])
        for table, stated in entry["body"].get("rows", {}).items():
            rows = [row[1:] for row in csv.reader((folder / f"{table}.csv").open()) if row[0] == str(entry["seq"])]
            entry[table] = [
                [(float if kind == "d" else int)(cell) for kind, cell in zip(TYPES[table], row, strict=True)]
                for row in rows
            ]
            packed = b"".join(
                struct.pack(f"<{kind}", row[i]) for i, kind in enumerate(TYPES[table]) for row in entry[table]
            )
            assert stated == {"count": len(rows), "sha256": hashlib.sha256(packed).hexdigest()}
    return entries


def path(forest, start, goal, came=None):
    """The edges from start to goal, each with +1 if it points along the way."""
    if start == goal:
        return []
    for edge in forest:
        if edge is not came and start in edge["ends"]:
            sign = 1 if edge["ends"][0] == start else -1
            if (rest := path(forest, edge["ends"][sign > 0], goal, edge)) is not None:
                return [(edge, sign), *rest]
    return None


def rounded(key, expected, arms, capacity):
    limits = {name: each["limit"] for name, each in capacity.items()}
    groups = ["free", *(name for name, each in capacity.items() if each["arms"])]
    group = {arm: next((name for name in groups[1:] if arm in capacity[name]["arms"]), "free") for arm in arms}
    into = {arm: sum(row[j] for row in expected.values()) for j, arm in enumerate(arms)}
    edges = [{"ends": (arm, group[arm]), "flow": into[arm]} for arm in arms]
    edges += [{"ends": (name, "sink"), "flow": sum(into[arm] for arm in arms if group[arm] == name)} for name in groups]
    cells = {
        (p, j): {"ends": (p, arms[j]), "flow": flow}
        for p, row in sorted(expected.items())
        for j, flow in enumerate(row)
    }
    forest = []
    for e, edge in enumerate(edges + [cell for cell in cells.values() if cell["flow"] % B]):
        if edge["flow"] % B and (back := path(forest, *edge["ends"][::-1])) is not None:
            cycle = [(edge, 1), *back]
            forward, reverse = (min(way * -sign * each["flow"] % B for each, sign in cycle) for way in (1, -1))
            over = [sign for each, sign in cycle if each["flow"] > limits.get(each["ends"][0], B) * B]
            ahead = over[0] < 0 if over else word(key, "rounding", e) % (forward + reverse) < reverse
            for each, sign in cycle:
                each["flow"] += sign * (forward if ahead else -reverse)
        forest = [each for each in [*forest, edge] if each["flow"] % B]
    return {p: [cells[p, j]["flow"] // B for j in range(len(arms))] for p in expected}


def redraw(folder):
    """Yields each wave's logged and recomputed arms, by unit."""
    entries, keys, roster, used = read(folder), json.loads((folder / "keys.json").read_text()), {}, set()
    design = entries[1]["body"]["design"]
    for entry in entries:
        roster |= {row[0]: row for row in entry.get("roster", [])}
        if entry["kind"] != "wave":
            continue
        key = earlier = bytes.fromhex(keys[str(entry["body"]["wave"])])
        for _ in range(entry["body"]["wave"]):
            earlier = sha("earlier key", earlier)
        assert earlier.hex() == entries[0]["body"]["commitment"]
        pool = [unit for unit, row in roster.items() if row[3] == 0 and unit not in used]
        members = sorted(pool, key=lambda unit: (word(key, "members", unit), unit))[: design["waves"]["size"][0]]
        used |= set(members)
        profiles, weights, arms = defaultdict(list), defaultdict(list), {}
        for unit in sorted(members, key=lambda unit: (word(key, "arms", unit), unit)):
            profiles[roster[unit][4]].append(unit)
        for profile, _, weight in entry["weights"]:
            weights[profile].append(weight)
        expected = {p: [len(units) * weight for weight in weights[p]] for p, units in profiles.items()}
        counts = design["capacity"] and rounded(key, expected, design["arms"], design["capacity"])
        for profile, units in profiles.items():
            edges, offset = list(accumulate(weights[profile])), word(key, "offsets", profile) % B
            for i, unit in enumerate(units):
                if counts:
                    beyond = [i < total for total in accumulate(counts[profile])]
                elif design["draw"] == "independent":
                    beyond = [word(key, "arms", unit) % B < edge for edge in edges]
                else:
                    beyond = [i * B + offset < len(units) * edge for edge in edges]
                arms[unit] = beyond.index(True)
        yield {row[0]: row[1] for row in entry["assignments"]}, arms


@pytest.mark.parametrize(
    "design",
    [{}, {"draw": "independent"}, {"capacity": {"personal": 15, "slot": {"arms": ["control", "short"], "limit": 45}}}],
)
def test_the_page_gives_the_same_lists(field, tmp_path, design):
    study = field(units=people(200, s=[n % 7 for n in range(200)]), roster={"strata": "s"}, **design)
    study.run()
    study.drop("1.csv", study.outcomes(1).assign(outcome=lambda rows: rows["outcome"].mask(rows.index == 0)))
    study.run()
    waves = list(redraw(fieldwave.bundle(study.root, tmp_path / "bundle")))
    assert [logged == recomputed and len(logged) for logged, recomputed in waves] == [60, 60]
