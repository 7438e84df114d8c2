"""Every public function checks its arguments, and its help gives each parameter, the result and an example."""

import doctest
import inspect
import os
import re
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import fieldwave
from tests.support.logs import log
from tests.support.processes import eventually, running

PUBLIC = {name: getattr(fieldwave, name) for name in fieldwave.__all__}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if inspect.isfunction(each)}


class Unusable:
    """A value of no type that any parameter takes."""


@pytest.mark.parametrize("name", FUNCTIONS)
def test_help_names_each_parameter_and_the_result(name):
    function = FUNCTIONS[name]
    signature = inspect.signature(function)
    text = inspect.getdoc(function)
    arguments = text.partition("Args:\n")[2].partition("\n\n")[0]
    assert re.findall(r"^    (\w+): \S", arguments, re.MULTILINE) == list(signature.parameters)
    assert "Returns:\n" in text or signature.return_annotation is None


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "serve"])
def test_the_example_in_help_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(FUNCTIONS[name])
    assert f"fieldwave.{name}(" in text.partition("Example:")[2]
    example = doctest.DocTestParser().get_doctest(text, {"__name__": "__main__"}, name, None, 0)
    said = []
    assert not doctest.DocTestRunner().run(example, out=said.append).failed, "".join(said)


@pytest.mark.slow
def test_the_example_of_serve_runs_until_it_is_interrupted(tmp_path, prefect_api):
    (tmp_path / "example.py").write_text(doctest.script_from_examples(inspect.getdoc(fieldwave.serve)), "utf-8")
    output = tmp_path / "output"
    env = os.environ | {"PREFECT_API_URL": prefect_api, "PYTHONUNBUFFERED": "1"}
    with running(output, "example", cwd=tmp_path, env=env):
        eventually(lambda: "Serving" in output.read_text(), output)
    assert output.read_text().startswith("Issued wave 1, ")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_an_argument_of_the_wrong_type_is_named_before_anything_is_done(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parameters = inspect.signature(FUNCTIONS[name]).parameters
    required = [key for key, each in parameters.items() if each.default is each.empty and each.kind != each.VAR_KEYWORD]
    for key, parameter in parameters.items():
        if parameter.kind == parameter.VAR_KEYWORD:
            continue
        others = {other: usable(parameters[other]) for other in required}
        with pytest.raises(fieldwave.InputError, match=rf"'{key}'|^[^:]*\b{key} (must|and|are)"):
            FUNCTIONS[name](**others | {key: Unusable()})
    assert not list(tmp_path.iterdir())


def usable(parameter):
    if parameter.name in ("covariates", "scores"):
        return np.eye(2)
    return 1 if parameter.annotation is int else "text"


def test_numpy_values_and_paths_pass_for_pythons_own(field):
    study = field()
    study.run()
    assert fieldwave.void(study.root, np.int64(1), "Never sent").wave == 1
    from_list = fieldwave.plan(str(study.root), truth=[0.1, 0.2, 0.3], replicates=4)
    from_series = fieldwave.plan(study.root, truth=pd.Series([0.1, 0.2, 0.3]), replicates=np.int32(4))
    assert from_series.to_json() == from_list.to_json()


@pytest.mark.parametrize("arms", [(0.0, 1.0), (0, 1), (False, True)])
def test_an_arm_is_given_as_it_stands_in_its_column(arms):
    named = log(chances=np.full((3, 2), 0.5), means=(0.2, 0.4), arms="ab")
    coded = named.assign(arm=named["arm"].map(dict(zip("ab", arms, strict=True))))
    first, second = np.sort(coded["arm"].unique())
    options = {"outcome": {"y": 2}, "arm": "arm", "wave": "wave", "propensity": {first: "p_a", second: "p_b"}}
    by_name = options | {"propensity": "p_*"}

    expected = fieldwave.analyze(named, reference="b", **by_name).contrasts["estimate"]
    assert fieldwave.analyze(coded, reference=second, **options).contrasts["estimate"].equals(expected)
    expected = fieldwave.evaluate_policy(named, policy="b", against="a", **by_name)["estimate"]
    assert fieldwave.evaluate_policy(coded, policy=second, against=first, **options)["estimate"].equals(expected)
    assert fieldwave.audit_log(coded, rule="control_augmented", reference=first, **options).ok


def test_none_stands_for_the_default_and_one_path_for_a_list(field):
    study = field()
    study.run()
    assert fieldwave.status(study.root, blind=None, now=pd.Timestamp("2030-01-01")).arms
    assert fieldwave.audit(study.root, manifests=study.list_path(1).with_name("manifest.json")).ok
    with pytest.raises(fieldwave.InputError, match="'data' must be a valid string or a path or an instance of"):
        fieldwave.analyze({"y": [1]}, outcome="y", arm="arm", wave="wave")


def test_a_bare_number_is_neither_a_time_nor_a_duration(field):
    study = field()
    with pytest.raises(fieldwave.InputError, match="'now'"):
        fieldwave.run(study.root, now=2027)
    with pytest.raises(fieldwave.InputError, match="'every'"):
        fieldwave.serve(study.root, every=15)
    with pytest.raises(fieldwave.InputError, match="every"):
        fieldwave.serve(study.root, every=timedelta(0))
    assert not (study.root / "outbox").exists()


@pytest.mark.parametrize("name", sorted(PUBLIC.keys() - FUNCTIONS.keys()))
def test_help_on_a_class_describes_its_attributes(name):
    assert "Attributes:\n" in inspect.getdoc(PUBLIC[name])
