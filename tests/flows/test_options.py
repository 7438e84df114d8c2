"""The flows refuse an option that they would not use, before they look at the folder."""

import pytest

import fieldwave

pytestmark = pytest.mark.slow


def test_a_port_is_refused_where_no_server_would_be_started(tmp_path, prefect_api):
    from prefect.settings import temporary_settings

    with temporary_settings({"api.url": prefect_api}):
        with pytest.raises(fieldwave.InputError, match="--port is for a local Prefect server"):
            fieldwave.serve(tmp_path, port=4300)
        with pytest.raises(fieldwave.InputError, match=r"has no experiment\.yaml"):
            fieldwave.serve(tmp_path)


def test_dask_takes_no_other_runner(tmp_path):
    with pytest.raises(fieldwave.InputError, match="runner has no use"):
        fieldwave.plan_on_dask(tmp_path, runner=list)
