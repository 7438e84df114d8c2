"""Random histories of a study's folder, beside a plain record of who is who and who has said no."""

import json
import os
import random
import shutil
from collections import Counter
from contextlib import ExitStack, suppress
from unittest.mock import patch

import pandas as pd

import fieldwave
from fieldwave.storage.ledger import database
from tests.support.field import Field

PEOPLE = 60
DESIGNS = [
    {"shared": "person"},
    {"shared": "person", "repeat": {"max_contacts": 2}},
    {"shared": "household"},
    {"shared": "household", "repeat": {"max_contacts": 2}},
    {},
]
RESTORABLE = ["roster.csv", "experiment.duckdb", "private/people.parquet", "private", "outbox", "opt-outs.csv", "."]


class Killed(BaseException):
    pass


class History:
    """A person is a number, which their name shows. A line is the phone that a household's members share."""

    def __init__(self, home, seed):
        self.random = random.Random(seed)
        self.home = home
        roster = DESIGNS[seed % len(DESIGNS)]
        self.households = roster.get("shared") == "household"
        self.most = roster.get("repeat", {}).get("max_contacts", 1)
        self.people = PEOPLE
        self.ids = 0
        rows = pd.DataFrame([self.row(person) for person in range(PEOPLE)])
        roster = roster | {"top_ups": True, "eligible": {"consent": "yes"}}
        self.study = Field(home / "study", units=rows, roster=roster, waves={"count": 40, "size": 6})
        self.root = self.study.root
        fieldwave.register(self.root)

        self.read = rows  # every row that fieldwave has been shown
        self.said_no = set()  # as far as fieldwave has been told
        self.withdrawn = set()
        self.entries = {}  # the people whom each text in an opt-out file names
        self.sent = set()
        self.voided = set()
        self.contacts = Counter()
        self.backups = []
        self.log = []
        self.tally = Counter()

    def line(self, person):
        return person // 3 if self.households and person % 6 < 3 else 1000 + person

    def phone(self, person):
        digits = f"98765{self.line(person):05d}"
        forms = [f"+91{digits}", digits, f"0{digits[:5]} {digits[5:]}", f"91{digits}", f"+91 {digits[:5]}-{digits[5:]}"]
        return self.random.choice(forms)

    def respelt(self, address):
        address = address.strip().lower().removeprefix("mailto:").strip("<>")
        return self.random.choice([address, address.upper(), f" {address} ", f"<{address}>", f"mailto:{address}"])

    def row(self, person):
        self.ids += 1
        name = f"Given{chr(97 + person // 26)} Family{chr(97 + person % 26)}"
        email = self.respelt(f"p{person}@example.org")
        return {"id": f"u{self.ids:04d}", "name": name, "email": email, "phone": self.phone(person), "consent": "yes"}

    @staticmethod
    def who(rows):
        names = rows["name"][rows["name"].str.startswith("Given")]
        return [(ord(name[5]) - 97) * 26 + ord(name[-1]) - 97 for name in names]

    @property
    def roster(self):
        return pd.read_csv(self.root / "roster.csv", dtype=str, keep_default_na=False)

    def play(self, steps):
        weights = {
            self.run: 8, self.respond: 6, self.edit_roster: 5, self.opt_out: 4, self.erase: 1, self.kill: 3,
            self.back_up: 2, self.restore: 4, self.move_lists: 1, self.export: 1, self.void: 1,
        }  # fmt: skip
        for action in self.random.choices(list(weights), list(weights.values()), k=steps):
            self.log.append(action.__name__)
            action()
        return self.tally

    # What people do to the files

    def edit_roster(self):
        rows = self.roster
        row = self.random.randrange(len(rows))
        (person,) = self.who(rows[row : row + 1]) or [0]
        edit = self.random.choice(["respell", "again", "new id", "join", "move", "withdraw", "leave", "sort"])
        self.log.append(f"{edit} {person}")
        if edit == "respell":
            rows = rows.assign(email=rows["email"].map(self.respelt), phone=list(map(self.phone, self.who(rows))))
        elif edit in ("again", "new id"):
            again = self.row(person) | {"consent": rows["consent"][row]}
            rows = pd.concat([rows.drop(index=row) if edit == "new id" else rows, pd.DataFrame([again])])
        elif edit == "join":
            rows = pd.concat([rows, pd.DataFrame([self.row(self.people + each) for each in range(6)])])
            self.people += 6
        elif edit == "move":
            rows.loc[row, "email"] = f"p{person}.{len(self.log)}@example.net"
        elif edit == "withdraw":
            rows.loc[row, "consent"] = "no"
        elif edit == "leave" and rows["consent"][row] == "yes":
            rows = rows.drop(index=row)
        self.study.set_roster(rows.sample(frac=1, random_state=len(self.log)))

    def opt_out(self):
        """Of someone who is on an open list as often as not, by something that fieldwave has been shown."""
        listed = [person for rows in list(self.lists().values())[-3:] for person in self.who(rows)]
        person = self.random.choice(listed if listed and self.random.random() < 0.5 else range(self.people))
        theirs = self.read[[each == person for each in self.who(self.read)]]
        forms = [self.phone(person), f"{self.phone(person)} (said stop)"]
        if len(theirs):
            row = theirs.sample(random_state=len(self.log)).iloc[0]
            forms += [row["id"], row["id"].upper(), self.respelt(row["email"]), f"{row['name']} {row['email']}"]
        entry = self.random.choice(forms)
        self.entries[entry] = person
        self.log.append(f"{person}: {entry}")
        name = self.random.choice(["opt-outs.csv", "opt-outs.csv", "opt_outs.txt", "Opt Outs.xlsx"])
        if name.endswith(".xlsx"):
            pd.DataFrame([[entry]]).to_excel(self.root / name, header=False, index=False)
        else:
            with (self.root / name).open("a") as file:
                file.write(entry + self.random.choice(["\n", "\r\n", "; "]))

    def respond(self):
        for path in self.root.glob("outbox/wave-*/assignments.csv"):
            rows = pd.read_csv(path, dtype=str)[["id", "wave"]].assign(outcome=1)
            if len(rows) and self.list_key(path.parent) in self.sent:
                self.study.drop(f"{rows['wave'][0]}.csv", rows)
        self.run()

    def back_up(self):
        self.backups.append(shutil.copytree(self.root, self.home / f"backup-{len(self.backups)}"))

    def restore(self):
        """An old part comes back for one run. If that run is refused, someone mends it or puts the newest back."""
        if not self.backups:
            return self.back_up()
        part = self.random.choice(RESTORABLE)
        self.log.append(part)
        old = self.random.choice(self.backups) / part
        self.back_up()
        if old.exists():
            self.put(old, part)
            if self.run() or (self.random.random() < 0.5 and self.mend()):
                return None
            for each in ["."] if self.log[-1] == "not mended" else [part]:
                if (self.backups[-1] / each).exists():
                    self.put(self.backups[-1] / each, each)
            self.run()

    def mend(self):
        """Where the newest ledger is lost. The newest roster is not."""
        if not self.command(lambda: fieldwave.mend(self.root, "The newest ledger is lost")):
            self.log.append("not mended")
            return False
        self.tally["mendings"] += 1
        self.put(self.backups[-1] / "roster.csv", "roster.csv")
        if self.study.study.paused:
            fieldwave.resume(self.root, "The roster is the newest")
        self.run()
        return True

    def put(self, source, part):
        target = self.root / part
        if source.is_dir():
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree(source, self.root if part == "." else target)
        else:
            shutil.copy2(source, target)

    def move_lists(self):
        for place in sorted(self.root.glob("outbox/wave-???"))[-1:]:
            if self.list_key(place) in self.sent and not place.with_suffix(".sent").exists():
                place.rename(place.with_suffix(".sent"))

    # What they ask of fieldwave

    def run(self):
        done = self.command(self.study.step)
        if done:
            self.read = pd.concat([self.read, self.roster[self.roster["name"].str.startswith("Given")]])
            self.said_no |= self.opting_out()
            self.withdrawn |= self.not_consenting()
            open_waves = [f"wave-{wave.number:03d}" for wave in self.study.study.open_waves]
            for path, rows in self.lists().items():
                if path.parent.name == "send" and path.parent.parent.name in open_waves:
                    assert not set(self.who(rows)) & self.said_no, (path, self.log)
        if self.random.random() < 0.7:
            self.send()
        return done

    def kill(self):
        left = self.random.randrange(12)

        def dying(function):
            def call(*args, **kwargs):
                nonlocal left
                function(*args, **kwargs)
                left -= 1
                if left < 0:
                    raise Killed

            return call

        def killed_run():
            with ExitStack() as stack, suppress(Killed):
                stack.enter_context(patch.object(os, "fsync", dying(os.fsync)))
                stack.enter_context(patch.object(database, "save", dying(database.save)))
                self.study.step()
            self.tally["kills"] += left < 0

        self.close_waves()
        self.command(killed_run)

    def close_waves(self):
        for wave in self.study.study.open_waves:
            if wave.published:
                self.command(lambda number=wave.number: fieldwave.close(self.root, number, "No more to come"))

    def erase(self):
        row = self.read.sample(random_state=len(self.log))
        (person,) = self.who(row)
        self.log.append(f"{person}")
        before = len(self.study.study.ledger.entries)
        self.command(lambda: fieldwave.erase(self.root, row["id"].iloc[0]), rewrites=True)
        if any(entry.kind == "erase" for entry in self.study.study.ledger.entries[before:]):
            self.said_no.add(person)
            self.tally["erasures"] += 1

    def export(self):
        if waves := self.study.study.open_waves:
            shutil.rmtree(self.root / "outbox" / f"wave-{waves[-1].number:03d}", ignore_errors=True)
            self.command(lambda: fieldwave.export(self.root, waves[-1].number, "It was lost"), again=True)

    def void(self):
        """Only of a list that has not been sent."""
        for place in sorted(self.root.glob("outbox/wave-???"))[-1:]:
            key = self.list_key(place)
            if key not in self.sent and self.command(lambda key=key: fieldwave.void(self.root, key[0], "Never sent")):
                self.voided.add(key)

    def command(self, call, *, rewrites=False, again=False):
        """Whatever it writes in the outbox must hold nobody who has said no. Returns whether it was accepted."""
        before = {path: path.read_bytes() for path in self.root.glob("outbox/**/*.csv")}
        barred = self.said_no | self.opting_out()
        withdrawn = self.withdrawn | self.not_consenting()
        accepted = True
        try:
            call()
        except fieldwave.InputError as error:
            self.log.append(str(error))
            self.tally["refusals"] += 1
            accepted = False
        for path, rows in self.lists().items():
            if path not in before:
                assert not set(self.who(rows)) & (barred | withdrawn), (path, self.log)
                place = self.root / "outbox" / path.relative_to(self.root / "outbox").parts[0]
                assert again or self.list_key(place) not in self.sent, (path, self.log)
            elif accepted and not rewrites and before[path] != path.read_bytes() and path.parent.name == "send":
                assert not set(self.who(rows)) & self.said_no, (path, self.log)
        return accepted

    # What the field sees

    def opting_out(self):
        texts = [path.read_text() for path in self.root.glob("opt?outs.*")]
        texts += [pd.read_excel(path, header=None, dtype=str).to_csv() for path in self.root.glob("Opt*.xlsx")]
        return {person for entry, person in self.entries.items() if any(entry.strip() in text for text in texts)}

    def not_consenting(self):
        return set(self.who(self.roster[self.roster["consent"] != "yes"]))

    def lists(self):
        paths = sorted(self.root.glob("outbox/**/*.csv"))
        return {path: pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths}

    @staticmethod
    def list_key(place):
        manifest = json.loads((place / "manifest.json").read_text())
        return manifest["wave"], manifest["draw"]

    def send(self):
        """Each list of the study goes out once. A phone is called no more often than allowed, in one arm at a time."""
        for place in sorted(self.root.glob("outbox/wave-???")):
            key = self.list_key(place)
            if key in self.sent or key in self.voided:
                continue
            self.sent.add(key)
            arms = [self.who(rows) for path, rows in self.lists().items() if path.parent == place / "send"]
            everyone = [person for people in arms for person in people]
            assert len(set(everyone)) == len(everyone), (place, self.log)
            lines = [line for people in arms for line in set(map(self.line, people))]
            assert len(set(lines)) == len(lines), (place, self.log)
            self.contacts.update(lines)
            assert max(self.contacts.values(), default=0) <= self.most, (place, self.log)
            self.tally["lists"] += 1
