"""Calling flows from a script, a notebook or the command line. Prefect is imported while its server starts."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from fieldwave.design.errors import InputError
from fieldwave.flows.hosting.server import LocalServer

_temporary: list[LocalServer] = []  # at most one, which later calls reuse
_pointed: dict[str, Any] = {}  # the settings that were last copied ("from"), and the copy ("to")
# Each of these classes of Prefect's logs under its own name, and says "Still processing items" as Python exits.
_BACKGROUND_WORKERS = ("EventsWorker", "APILogWorker")


def _temporary_server() -> LocalServer:
    if not _temporary or _temporary[0].process.poll() is not None:
        _temporary[:] = [LocalServer()]
    return _temporary[0]


def address_of(server: LocalServer) -> str:
    if not server.url:
        raise InputError("A local Prefect server did not start.", "Run `prefect server start` to see why.")
    return server.url


@contextmanager
def hosted(meanwhile: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Use the configured Prefect server, or else a temporary one. `meanwhile` is called while that starts."""
    # Only Prefect can tell whether a profile names a server, and it takes seconds to import.
    started_on_a_guess = "prefect" not in sys.modules and not os.environ.get("PREFECT_API_URL")
    if started_on_a_guess:
        _temporary_server()
    from prefect.context import FlowRunContext
    from prefect.settings import get_current_settings

    from fieldwave.flows.hosting.steps import StepFailed

    if FlowRunContext.get():
        yield
        return
    url = get_current_settings().api.url
    if url:
        if started_on_a_guess:
            _temporary.pop().process.kill()
        is_ours = _temporary and url == _temporary[0].url
        if not is_ours:
            _require_answer(url)
    else:
        server = _temporary_server()
        meanwhile()
        url = address_of(server)
    with _pointed_at(url), _quiet():
        try:
            yield
        except StepFailed as failure:
            raise failure.original from None


def server_answers() -> bool:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        return client.api_healthcheck() is None


def _require_answer(url: str) -> None:
    if not server_answers():
        raise InputError(
            f"The Prefect server at {url} does not answer.",
            "Start it, or unset PREFECT_API_URL (in the environment, or in your Prefect profile).",
        )


def _pointed_at(url: str) -> AbstractContextManager[object]:
    """Like `temporary_settings`, which would take a tenth of a second in every call."""
    from prefect.context import SettingsContext, get_settings_context

    context = get_settings_context()
    if _pointed.get("from") is not context.settings or _pointed["to"].api.url != url:
        updates: dict[Any, Any] = {"api.url": url, "cloud.enable_orchestration_telemetry": False}
        _pointed["to"] = context.settings.copy_with_update(updates)
        _pointed["from"] = context.settings
    return SettingsContext(profile=context.profile, settings=_pointed["to"])


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep Prefect's lines off the console. They still reach its database, and the caller's own logging is spared."""

    def not_prefects(record: logging.LogRecord) -> bool:
        return not record.name.startswith("prefect")

    for name in _BACKGROUND_WORKERS:
        logging.getLogger(name).setLevel(logging.CRITICAL)
    handlers = list(logging.getLogger().handlers)
    for handler in handlers:
        handler.addFilter(not_prefects)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(not_prefects)
