"""The table of false alarms and detection when auditing simulated logs."""

from benchmarks.measuring import markdown
from tests.support.simulations.audits import PATTERNS, detection, false_alarms

DRAWS = ("independent", "fixed")
HEADER = ["Fault", "Independent draws: failed", "named", "Fixed counts: failed", "named"]


def main(runs=500):
    sound = ["None (false alarms)"]
    for draw in DRAWS:
        sound += [f"{false_alarms(8 * runs, draw):.2%}", ""]
    rows = [sound]
    for pattern in PATTERNS:
        row = [pattern.capitalize()]
        for draw in DRAWS:
            found = detection(pattern, runs, draw)
            row += [f"{found.failed:.1%}", f"{found.named:.1%}"]
        rows.append(row)
    hardest = detection("least", 4 * runs)
    rows.append(["Exactly 0.1, in two waves, near one half", f"{hardest.failed:.1%}", "", "", ""])
    yield "audits", markdown(HEADER, rows)
