"""Vendors' exports as they come, and lists as they want them. The fixtures are invented from the formats."""

import io

import openpyxl
import pandas as pd
import pytest

import fieldwave
from tests.support.field import Field, cli, day, people

pytestmark = pytest.mark.slow

WINDOW = {"type": "binary", "window": "6d", "silence": "zero"}
QUALTRICS = (
    "StartDate,Status,Finished,RecipientEmail,ExternalReference,Q1\n"
    "Start Date,Response Type,Finished,Recipient Email,External Data Reference,Any comments?\n"
    '"{""ImportId"":""startDate"",""timeZone"":""Europe/Berlin""}","{""ImportId"":""status""}",x,x,x,x\n'
    '2026-03-03,IP Address,True,person.0@example.org,00000,"two\nlines"\n'
    "2026-03-03,IP Address,False,,00001,\n2026-03-04,0,1,,00001,\n2026-03-04,0,0,,00002,\n"
    "2026-03-01,Survey Preview,True,,,\n2026-03-01,IP Address,True,,tester,\n"
)
EXPORTS = {  # the file's name and content, then the outcomes that it gives and their sum
    "qualtrics": ("q.csv", QUALTRICS, 3, 2),
    "qualtrics_distribution": (
        "d.csv",
        "Email Address,Status\nPerson.0@Example.org,Survey Finished\nperson.1@example.org,Email Hard Bounce\n",
        2,
        1,
    ),
    "mailchimp": (
        "members_opened.csv",
        "Email Address,Tag,Tag\nperson.0@example.org,a,b\nA B <person.1@example.org>,,\n",
        2,
        2,
    ),
    "sendgrid": (
        "events.jsonl",
        "".join(
            f'{{"email": "person.{n}@example.org", "event": "{e}", "timestamp": 1772500000}}\n'
            for n, e in [(0, "delivered"), (0, "open"), (0, "opened"), (1, "bounce")]
        ),
        2,
        1,
    ),
    "limesurvey": ("l.csv", "\ufefftoken,completed\n00000,2026-03-03 10:00\n00001,N\n00002,N\n", 3, 1),
    "surveycto": (
        "s.csv",
        'id,SubmissionDate,outcome\n00000,"Mar 4, 2026 1:00:00 PM",yes\n00000,"Mar 4, 2026 9:00:00 AM",no\n',
        1,
        1,
    ),
    "odk": (
        "o.csv",
        "id,SubmissionDate,outcome\n00000,2026-03-04T08:00:00.000Z,1\n00000,2026-03-05T08:00:00.000Z,0\n",
        1,
        0,
    ),
    "kobo": (
        "k.csv",
        "id;_uuid;_submission_time;outcome\n00000;a;2026-03-04T08:00:00;No\n00000;b;2026-03-05T08:00:00;Yes\n",
        1,
        1,
    ),
    "twilio": (
        "t.csv",
        "To,Status,Duration\n+919876500000,no-answer,\n+919876500000,completed,40\n+919876500001,busy,\n+919876500002,queued,\n",
        2,
        1,
    ),
    "exotel": (
        "e.csv",
        "To,Status\n+919876500000,completed\n919876500001,completed\n9876500002,failed\n09876500003,busy\n",
        4,
        2,
    ),
    "redcap": ("r.csv", "record_id,outcome\n00000,2\n00000,\n00001,1\n", 2, 1),
}


@pytest.fixture(scope="module")
def issued(tmp_path_factory):
    study = Field(tmp_path_factory.mktemp("exports"), 30, waves={"count": 1, "size": 30}, outcome=WINDOW)
    study.run(day(0))
    return study


def checked(study, folder, name, content, **export):
    study.edit(export=export)
    (folder / name).write_text(content, "utf-8")
    return fieldwave.check(study.root, folder / name)


@pytest.mark.parametrize("preset", EXPORTS)
def test_each_preset_reads_its_tools_export_and_check_changes_nothing(issued, tmp_path, preset):
    name, content, observed, total = EXPORTS[preset]
    before = (issued.root / "experiment.duckdb").read_bytes()
    found = checked(issued, tmp_path, name, content, preset=preset)
    assert (found["observed"], found["mean"] * observed) == (observed, pytest.approx(total))
    assert (found["strays"], found["ignored"]) == ((1, 1) if preset == "qualtrics" else (0, 0))
    assert (issued.root / "experiment.duckdb").read_bytes() == before


def test_conditions_and_segments(issued, tmp_path):
    assert (
        checked(issued, tmp_path, *EXPORTS["twilio"][:2], preset="twilio", require={"duration": {"min": 60}})["mean"]
        == 0
    )
    bounced = checked(issued, tmp_path, "members_notopened.csv", EXPORTS["mailchimp"][1], preset="mailchimp")
    assert (bounced["mean"], bounced["complete"]) == (0, False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("To,Status\n+919876500000,completed\n+919876500001,on hold\n", "line 3: 'status' has an unknown status"),
        ("To,Status\n+919876500000,busy\n" + "+14155550100,busy\n" * 4, "lines 3, 4, 5, 6: 'to' is blank or unknown"),
    ],
)
def test_an_unknown_status_or_many_strays_refuse_the_file(issued, tmp_path, content, message):
    with pytest.raises(fieldwave.InputError, match=message):
        checked(issued, tmp_path, "t.csv", content, preset="twilio")


def test_overlapping_exports_count_each_event_once(field):
    study = field(
        units=30,
        waves={"count": 1, "size": 30},
        outcome=WINDOW | {"type": "continuous"},
        export={"combine": "sum", "event": "gift"},
    )
    study.run(day(0))
    gifts = pd.DataFrame({"id": [*study.roster["id"], "00000", "00000"], "gift": range(32), "outcome": 5})
    study.drop("monday.csv", gifts[:31], at=day(2))
    study.drop("friday.csv", gifts[1:], at=day(7))
    study.run(day(7))
    assert sorted(study.study.outcomes.value) == [5] * 29 + [15]
    assert study.faults() == set()


def test_bounces_stay_in_their_arm_and_a_file_saved_again_corrects_itself(field):
    study = field(export={"values": {"opened": 1, "sent": 0, "bounced": 0}})
    study.run()
    rows = study.listed(1)
    rows = rows[["id"]].assign(outcome=rows["arm"].map({"control": "sent", "short": "bounced", "personal": "opened"}))
    study.drop("log.csv", rows)
    study.run()
    study.drop("log.csv", rows.replace("sent", "opened"))
    assert "20 earlier values replaced" in study.run().notes[0]
    study.drop("old-copy.csv", rows)
    study.run()
    assert [(arm["observed"], arm["mean"]) for arm in fieldwave.status(study.root).arms] == [(20, 1), (20, 0), (20, 1)]


def test_people_who_share_an_address_are_refused(field):
    study = field(
        units=people(200).replace({"person.5@example.org": "Person.4@example.org "}), export={"preset": "sendgrid"}
    )
    assert "lines 6, 7: 'email' is shared" in cli("run", study.root).stderr


def test_spreadsheet_lists_hold_only_text_and_names_cannot_leave_the_folder(field):
    roster = people(200).assign(name="=HYPERLINK(1)")
    study = field(
        units=roster,
        arms=["control", "../../up", "=1+1"],
        lists={"format": "xlsx", "columns": {"number": "phone", "who": "name", "ref": "(id)"}},
    )
    study.run()
    files = sorted((study.list_path(1).parent / "send").iterdir())
    assert [path.name for path in files] == ["01-control.xlsx", "02-up.xlsx", "03-1-1.xlsx"]
    header, first, *_ = openpyxl.load_workbook(io.BytesIO(files[0].read_bytes())).active.iter_rows()
    assert [cell.value for cell in header] == ["number", "who", "ref"]
    assert ([cell.data_type for cell in first], first[0].value[:3], first[2].value[:2]) == (["s"] * 3, "+91", "00")
    assert set(study.listed(1)["name"]) == {"'=HYPERLINK(1)"}
    assert study.faults() == set()


def test_a_key_that_sets_a_preset_back_to_the_default_holds(field):
    study = field(export={"preset": "qualtrics", "responders_only": False, "combine": "refuse", "ignore": {}})
    assert study.run().action == "issued"
    assert (study.study.design.export.combine, study.run().action) == ("refuse", "waiting")


@pytest.mark.parametrize("preset", EXPORTS)
def test_an_erasure_leaves_each_tools_export_readable(field, preset):
    roster = people(30, firstname="A", lastname="B", label="C")
    settings = {"export": {"preset": preset}, "lists": {"preset": preset}, "outcome": WINDOW}
    study = field(units=roster, waves={"count": 1, "size": 30}, **settings)
    study.run(day(0))
    study.drop(*EXPORTS[preset][:2], at=day(2))
    study.run(day(2))
    assert "Deleted, as they named an erased person" in fieldwave.erase(study.root, "00000")
    assert (study.faults(), study.counts()[0]) == (set(), EXPORTS[preset][2])


def test_a_phone_column_under_another_name_is_explained_and_then_dialled_in_one_form(field):
    roster = people(200).rename(columns={"phone": "Mobile"}).assign(Mobile=lambda rows: "0" + rows["Mobile"].str[3:])
    study = field(units=roster, export={"preset": "twilio"}, lists={"preset": "twilio"})
    assert "no column 'phone' in" in (said := cli("run", study.root).stderr)
    assert "set export.match and lists.columns" in said
    study.edit(export={"preset": "twilio", "match": "Mobile", "region": "IN"}, lists={"columns": {"To": "Mobile"}})
    study.run()
    sent = pd.read_csv(study.list_path(1).with_name("send") / "01-control.csv", dtype=str)
    assert sent["To"].str.fullmatch(r"\+9198765\d{5}").all()


def test_responders_in_an_open_wave_are_counted_but_do_not_inflate_the_mean(field):
    study = field(outcome=WINDOW)
    study.run(day(0))
    study.drop("1.csv", study.outcomes(1).query("outcome == 1"), at=day(2))
    study.run(day(2))
    assert {(arm["observed"] > 0, arm["mean"]) for arm in fieldwave.status(study.root).arms} == {(True, None)}
