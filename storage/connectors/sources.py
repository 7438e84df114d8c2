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
from fieldwave.storage.connectors.inbox import Arrival
from fieldwave.storage.files import MAX_BYTES
from fieldwave.storage.packed import CLUTTER
from fieldwave.storage.tables.readers import R_FILES, SPSS_FILES
from fieldwave.storage.tables.table import cell_text
from fieldwave.storage.tables.writers import to_parquet

# A word in a download's content type, and the suffix that it stands for.
_MEDIA = {"json": ".json", "spreadsheet": ".xlsx", "parquet": ".parquet", "stata": ".dta"}
_KNOWN_SUFFIXES = (*_MEDIA.values(), ".jsonl", ".ndjson", ".zip", *SPSS_FILES, *R_FILES)


def pull(source: Source, reveal: Callable[[Secret], str], now: datetime) -> list[Arrival]:
    """The source's files as they are now. `reveal` gives the value of each secret that the source names."""
    url = reveal(source.secret_url) if source.secret_url else str(source.url)
    headers = {name: reveal(secret) for name, secret in source.headers.items()}

    def fetch() -> list[Arrival]:
        if source.query:
            return _query(source, url, now)
        if url.startswith(("http://", "https://")):
            return _download(source, url, headers, now)
        return _remote_folder(source, url)

    retrying = Retrying(
        retry=retry_if_not_exception_type((InputError, ImportError)),
        stop=stop_after_attempt(source.retries + 1),
        wait=wait_exponential(0.5, max=30),
        reraise=True,
    )
    try:
        return retrying(_within, source.timeout.total_seconds(), fetch)
    except InputError:
        raise
    except ImportError as error:
        cause = f"Source '{source.name}' needs a driver that is not installed: {error}."
        raise InputError(cause, "Install it in the same environment as fieldwave.") from None
    except Exception as error:
        suspects = "address, credentials and query" if source.query else "address, credentials"
        raise InputError(
            f"Source '{source.name}' failed {source.retries + 1} times ({_kind_of(error)}).",
            f"Check its {suspects}; the next run tries again.",
        ) from None


def _kind_of(error: Exception) -> str:
    """An HTTP status or the error's class. Never its message, in which libraries put URLs and credentials."""
    response = getattr(error, "response", None)
    status = getattr(response, "status_code", None)
    if status:
        return f"HTTP {status}"
    drivers_error = getattr(error, "orig", None)  # which SQLAlchemy wraps in its own
    return type(drivers_error or error).__name__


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


def _query(source: Source, url: str, now: datetime) -> list[Arrival]:
    import sqlalchemy

    with_driver = re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", url)
    engine = sqlalchemy.create_engine(with_driver, poolclass=sqlalchemy.NullPool)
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
    timeout = source.timeout.total_seconds()
    follow = not headers  # a redirect would carry secret headers to another host
    with httpx.stream("GET", url, headers=headers, timeout=timeout, follow_redirects=follow) as response:
        response.raise_for_status()
        data = bytearray()
        for chunk in response.iter_bytes():
            data += chunk
            _within_limit(source, len(data))
    suffix = _suffix(response.headers.get("content-type", ""), url)
    modified = response.headers.get("last-modified")
    exported = parsedate_to_datetime(modified).replace(tzinfo=UTC) if modified else now
    return [Arrival(f"source/{source.name}{suffix}", bytes(data), exported)]


def _suffix(content_type: str, url: str) -> str:
    """A download's format: from its content type, or else from its address, or else CSV."""
    for word, suffix in _MEDIA.items():
        if word in content_type:
            return suffix
    suffix = PurePosixPath(urlsplit(url).path).suffix
    if suffix.lower() == ".gz":  # the suffix before it gives the format
        return _suffix("", url.replace(suffix, "")) + suffix
    if suffix.lower() in _KNOWN_SUFFIXES:
        return suffix
    return ".csv"


def _remote_folder(source: Source, url: str) -> list[Arrival]:
    """The files under the address, or those that match it if it has a `*`, oldest first."""
    import fsspec

    system, root = fsspec.core.url_to_fs(url, skip_instance_cache=True)
    if "*" in root:
        paths = system.glob(root)
    else:
        paths = system.find(root)
        if not paths and not system.exists(root):
            raise FileNotFoundError
    before_star = root.partition("*")[0]
    parent = before_star.rpartition("/")[0]
    arrivals = []
    for path in paths:
        name = path.removeprefix(parent).lstrip("/")
        if CLUTTER.search(name) or not system.isfile(path):
            continue
        _within_limit(source, system.size(path))
        exported = system.modified(path)
        if not exported.tzinfo:
            exported = exported.replace(tzinfo=UTC)
        arrivals.append(Arrival(f"source/{source.name}/{name}", system.cat_file(path), exported))
    return sorted(arrivals, key=lambda arrival: arrival.exported)


def _within_limit(source: Source, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"Source '{source.name}' sends a file of more than {MAX_BYTES // 10**6:,} MB, the limit.",
            "Have it send fewer rows or columns.",
        )
