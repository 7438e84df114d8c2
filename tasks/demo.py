"""The demo's simulated field: a roster, and people who answer their calls."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.storage.files import write_bytes
from fieldwave.storage.tables.readers import open_table
from fieldwave.storage.tables.writers import to_csv

# Completed calls by arm in Kasy and Sautmann (2021): the time of the call, and the notice given by text message.
RATES = {
    "10am": 0.161,
    "10am-sms-1h": 0.193,
    "10am-sms-24h": 0.179,
    "6:30pm": 0.145,
    "6:30pm-sms-1h": 0.168,
    "6:30pm-sms-24h": 0.180,
}
WAVES, SIZE = 17, 600
DESIGN = f"""\
# A simulated study. Its success rates are those of the call study in Kasy and Sautmann (2021).
name: Calls to farmers (simulated)
simulated: true
arms: [{", ".join(f'"{arm}"' for arm in RATES)}]
control: 10am
waves: {{count: {WAVES}, size: {SIZE}}}
roster: {{file: roster.csv, id: id}}
outcome: {{column: completed, type: binary}}
"""


class SimulatedField:
    def __init__(self, root: Path) -> None:
        if root.exists() and (not root.is_dir() or any(root.iterdir())):
            raise InputError(f"{root} is not empty.", "Name a new folder for the demo, or delete that one.")
        self.root, self.random = root, np.random.default_rng()
        ids = [f"farmer-{number:05d}" for number in range(1, 12_001)]
        write_bytes(root / "experiment.yaml", DESIGN.encode())
        write_bytes(
            root / "roster.csv",
            to_csv(pd.DataFrame({"id": ids, "district": self.random.choice(list("ABCD"), len(ids))})),
        )

    def respond(self, assignments: Path) -> None:
        table = open_table(assignments, ["id", "arm"])
        completed = self.random.random(len(table)) < table.text("arm").map(RATES)
        outcomes = to_csv(pd.DataFrame({"id": table.text("id"), "completed": completed.astype(int)}))
        # Dated a moment ago: the file is whole, so the next run need not wait for it to settle.
        write_bytes(
            self.root / "inbox" / f"{assignments.parent.name}-simulated.csv", outcomes, modified=time.time() - 1
        )
