import pytest

import fieldwave
from fieldwave.design.defaults import Defaults
from fieldwave.design.parse import parse_design
from fieldwave.methods.engine import Engine
from fieldwave.storage.folder import Folder
from tests.support.field import BASE, cli


def test_arm_names_stay_as_typed():
    design = parse_design(BASE.replace("[a, b, c]", "[no, on, 010, 10:00, None, 1.50]") + "control: no\n", "f")
    assert design.arms == ["no", "on", "010", "10:00", "None", "1.50"]
    assert design.control == "no"
    assert parse_design(BASE.replace("[a, b, c]", "[cafe\u0301, ' b ']"), "f").arms == [
        "café",
        "b",
    ]  # as tables read them


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "contrl: a\n", "line 5: unknown key 'contrl'. Did you mean 'control'?"),
        (BASE.replace("size", "sise"), "line 3: waves: unknown key 'sise'"),
        (BASE + "rule: {kind: thomson}\n", "Did you mean 'thompson'?"),
        (BASE + "rule: {kind: thompson, flor: 0.1}\n", "Did you mean 'floor'?"),
        (BASE + "rule: {floor: 0}\n", "no floor"),
        (BASE + "rule: {kind: control_augmented}\n", "needs a control"),
        (BASE + "rule: {kind: epsilon_greedy, epsilon: 2}\n", "rule.epsilon"),
        (BASE + "name: y\n", "line 5: the key 'name' appears twice"),
        (BASE + "control: d\n", "'d' is not an arm"),
        (
            BASE.replace("[a, b, c]", f"{list(range(32))}") + "rule: {floor: 0.05}\n",
            "largest possible floor is 0.03125",
        ),
        (BASE.replace("binary", "binary, silence: zero"), "needs a window"),
        (BASE.replace("binary", "binary, window: 7"), "with its unit"),
        (BASE + "export: {preset: qualtrics}\n", "say what silence means"),
        (BASE + "schedule: {cron: 0 9 31 2 *}\n", "never fires"),
        (BASE + "schedule: {cron: 0 9 * * 1, timezone: Berlin}\n", "unknown time zone"),
        (BASE + "sources: [{name: db, url: 'postgresql://u:hunter2@h/d', query: q}]\n", "holds a password"),
        (BASE + "notify: [{url: 'slack://hunter2'}]\n", "credentials stay out"),
        (BASE + "capacity: {a: 5, b: 10, c: 10}\n", "5 too few"),
        (BASE + "capacity: {a: 2}\nrule: {floor: 0.2}\n", "the floor needs about 4 more places"),
        (BASE + "capacity: {a: 20}\ndraw: independent\n", "cannot respect a limit"),
        (BASE + "\troster: x\n", "line 5: not valid YAML"),
        ("a: " + "[" * 5000 + "]" * 5000, "nested"),
        (
            "a: &a [x, x, x, x, x, x, x, x, x]\n"
            + "".join(f"{n}: &{n} [{f'*{p}, ' * 9}]\n" for p, n in zip("abcdefg", "bcdefgh", strict=True)),
            "more than 50,000 values",
        ),
        ("", "holds no settings"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_design_is_refused_with_its_place_and_cause(tmp_path, text, message):
    (tmp_path / "experiment.yaml").write_text(text)
    result = cli("status", tmp_path)
    assert result.exit_code == 2
    assert "experiment.yaml" in result.stderr
    assert message in result.stderr
    assert "hunter2" not in result.output


@pytest.mark.parametrize(
    ("arms", "control", "kind"),
    [("[a, b, c]", "control: a", "control_augmented"), ("[a, b, c]", "", "exploration"), ("[a, b]", "", "thompson")],
)
def test_default_rule(arms, control, kind):
    assert Engine(parse_design(BASE.replace("[a, b, c]", arms) + control, "f")).kind == kind


def test_factors_give_the_arms():
    factors = "factors: {" + ", ".join(f"{name}: [{name}0, {name}1]" for name in "PAUDM") + "}"
    design = parse_design(BASE.replace("arms: [a, b, c]", factors), "f")
    assert (len(design.arms), design.arms[1]) == (32, "P0-A0-U0-D0-M1")
    assert type(design).model_validate(design.model_dump(mode="json")) == design


def test_init_writes_a_valid_design_and_a_private_key_and_overwrites_nothing(tmp_path):
    fieldwave.init(tmp_path)
    assert Folder(tmp_path).read_design(Defaults()).waves.sizes == [600] * 10
    assert (tmp_path / "secret.key").stat().st_mode & 0o777 == 0o600
    assert cli("init", tmp_path).exit_code == 2
