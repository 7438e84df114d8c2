import gc
import os
import shutil
import tempfile
from functools import partialmethod
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.field import Field

# Before Prefect is imported: a database of its own, and never the developer's server.
PREFECT_HOME = Path(tempfile.mkdtemp(prefix="fieldwave-tests-"))
for name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[name]
os.environ |= {"PREFECT_HOME": str(PREFECT_HOME), "DO_NOT_TRACK": "1", "OPENBLAS_NUM_THREADS": "1"}
os.environ["FIELDWAVE_STATE"] = str(PREFECT_HOME / "fieldwave-state")

gc.set_threshold(200_000)  # as the command line does
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_unconfigure():
    shutil.rmtree(PREFECT_HOME, ignore_errors=True)


def lacking(what):
    """CI must run every test, so there a lack is a failure."""
    if os.environ.get("CI"):
        pytest.fail(what)
    pytest.skip(what)


@pytest.fixture
def field(tmp_path):
    """Makes small experiments, each in a folder of its own."""
    made = []

    def make(**options):
        made.append(Field(tmp_path / f"study-{len(made)}", **options))
        return made[-1]

    return make


@pytest.fixture
def direct_runs(monkeypatch):
    """For tests of the steps themselves, which take many runs and do not look at the flow."""
    monkeypatch.setattr(Field, "run", partialmethod(Field.step, report=True))


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        lacking("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def program():
    def find(name, *folders):
        found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
        if not found:
            lacking(f"{name} is not installed")
        return found

    return find


@pytest.fixture(scope="session")
def prefect_api():
    """The address of the tests' Prefect server, for other processes to use."""
    from fieldwave.flows.hosting.client import hosted

    with hosted():
        from prefect import get_client

        return str(get_client(sync_client=True).api_url)
