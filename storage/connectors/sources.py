"""Outcomes pulled from a SQL query, a URL or a remote folder."""

import re
from collections.abc import Callable
from concurrent.futures import Future
from datetime import UTC, datetime
from pathlib import PurePosixPath
from threading import Thread
from urllib.parse import urlsplit

import pandas as pd
from tenacity import Retrying, retry_if_not_exception_type, stop_after_attempt, wait_exponential

from fieldwave.design.errors import InputError
from fieldwave.design.exchange import Secret, Source
from fieldwave.storage.connectors.inbox import CLUTTER, Arrival
from fieldwave.storage.files import MAX_BYTES
from fieldwave.storage.tables.table import cell_text
from fieldwave.storage.tables.writers import to_parquet

_MEDIA = {"json": ".json", "spreadsheet": ".xlsx", "parquet": ".parquet", "stata": ".dta"}


def pull(source: Source, reveal: Callable[[Secret], str], now: datetime) -> list[Arrival]:
    """Errors give only the kind of failure, because libraries put URLs and credentials in their messages."""
    url = reveal(source.secret_url) if source.secret_url else str(source.url)
    headers = {name: reveal(secret) for name, secret in source.headers.items()}
    fetch = _query if source.query else _download if url.startswith(("http://", "https://")) else _remote_folder
    retrying = Retrying(
        retry=retry_if_not_exception_type((InputError, ImportError)),
        stop=stop_after_attempt(source.retries + 1),
        wait=wait_exponential(0.5, max=30),
        reraise=True,
    )
    try:
        return retrying(_within, source.timeout.total_seconds(), lambda: fetch(source, url, headers, now))
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"Source '{source.name}' needs a driver that is not installed: {error}.") from None
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        kind = f"HTTP {status}" if status else type(getattr(error, "orig", None) or error).__name__
        raise InputError(
            f"Source '{source.name}' failed {source.retries + 1} times ({kind}). Check its address, credentials"
            f"{' and query' if source.query else ''}; the next run tries again."
        ) from None


def _within(seconds: float, work: Callable[[], list[Arrival]]) -> list[Arrival]:
    """One deadline for every kind of source. A daemon thread cannot keep a hung connection's process alive."""
    result: Future[list[Arrival]] = Future()

    def attempt() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    Thread(target=attempt, daemon=True).start()
    return result.result(seconds)


def _query(source: Source, url: str, headers: dict[str, str], now: datetime) -> list[Arrival]:
    import sqlalchemy

    engine = sqlalchemy.create_engine(
        re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", url), poolclass=sqlalchemy.NullPool
    )
    with engine.connect() as connection:  # never committed
        result = connection.execution_options(no_parameters=True).exec_driver_sql(str(source.query))
        rows = sorted(tuple(map(cell_text, row)) for row in result)
        frame = pd.DataFrame(rows, columns=list(result.keys()), dtype="str")
    return [Arrival(f"source/{source.name}.parquet", to_parquet(frame), now)]


def _download(source: Source, url: str, headers: dict[str, str], now: datetime) -> list[Arrival]:
    import logging
    from email.utils import parsedate_to_datetime

    import httpx

    logging.getLogger("httpx").setLevel(logging.WARNING)  # at INFO it logs each URL, which may hold a token
    # Redirects would carry secret headers to another host.
    options = {"timeout": source.timeout.total_seconds(), "follow_redirects": not headers}
    with httpx.stream("GET", url, headers=headers, **options) as response:  # type: ignore[arg-type]
        response.raise_for_status()
        data = bytearray()
        for chunk in response.iter_bytes():
            data += chunk
            _within_limit(source, len(data))
    media = response.headers.get("content-type", "")
    suffix = next(
        (ending for word, ending in _MEDIA.items() if word in media), PurePosixPath(urlsplit(url).path).suffix
    )
    modified = response.headers.get("last-modified")
    exported = parsedate_to_datetime(modified).replace(tzinfo=UTC) if modified else now
    known = suffix.lower() in (*_MEDIA.values(), ".jsonl", ".ndjson")
    return [Arrival(f"source/{source.name}{suffix if known else '.csv'}", bytes(data), exported)]


def _remote_folder(source: Source, url: str, headers: dict[str, str], now: datetime) -> list[Arrival]:
    import fsspec

    system, root = fsspec.core.url_to_fs(url, skip_instance_cache=True)
    paths = system.glob(root) if "*" in root else system.find(root)
    if not paths and "*" not in root and not system.exists(root):
        raise FileNotFoundError
    arrivals = []
    for path in paths:
        name = path.removeprefix(root.split("*")[0].rpartition("/")[0]).lstrip("/")
        if not CLUTTER.search(name) and system.isfile(path):
            _within_limit(source, system.size(path))
            modified = system.modified(path)
            exported = modified if modified.tzinfo else modified.replace(tzinfo=UTC)
            arrivals.append(Arrival(f"source/{source.name}/{name}", system.cat_file(path), exported))
    return sorted(arrivals, key=lambda arrival: arrival.exported)


def _within_limit(source: Source, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"Source '{source.name}' sends a file of more than {MAX_BYTES // 10**6:,} MB, the limit.")
