"""The settings that face the field: how exports are read, where they come from, and how lists go out."""

from functools import cache
from importlib.resources import files
from typing import Any, Literal, Self
from urllib.parse import urlsplit

import yaml
from pydantic import ConfigDict, Field, ValidationInfo, model_validator

from fieldwave.design.base import Condition, Duration, Name, Settings
from fieldwave.design.defaults import Defaults
from fieldwave.design.messages import suggest

FILE_NAME = "(file name)"
ROSTER_ID = "(id)"


@cache
def presets() -> dict[str, Any]:
    return dict(yaml.safe_load(files(__package__).joinpath("presets.yaml").read_text("utf-8")))


def preset(name: str, defaults: Defaults | None) -> dict[str, Any]:
    """The preset as the study first used it, or else as it is today."""
    if defaults and name in defaults.presets:
        return defaults.presets[name]
    if name not in presets():
        raise ValueError(f"unknown preset '{name}'. {suggest(name, presets())}")
    return dict(presets()[name])


class OutcomeMapping(Settings):
    """How the rows of an outcome file become one outcome a unit."""

    heading = "export"

    preset: str | None = Field(None, exclude=True)  # the ledger records what it stands for
    id: Name | None = None
    match: Name | None = None
    kind: Literal["text", "email", "phone"] = "text"
    region: str | None = Field(None, pattern="^[A-Z]{2}$")
    column: Name | None = None
    values: dict[str, float | Literal["missing", "pending"]] = Field(default_factory=dict)
    require: dict[Name, Condition] = Field(default_factory=dict)
    ignore: dict[Name, Condition] = Field(default_factory=dict)
    combine: Literal["refuse", "max", "min", "first", "last", "sum"] = "refuse"
    time: Name | None = None
    day_first: bool | None = None
    event: Name | None = None
    delivered: Name | None = None
    responders_only: bool = False
    incremental: bool = False
    strays: float = Field(0.05, ge=0, lt=1)

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict) or not data.get("preset"):
            return data
        base = preset(str(data["preset"]), info.context)["export"]
        own = data.get("values", {})
        if "column" in data and "column" in base and data["column"] != base["column"]:
            base = base | {"values": {}}  # another column has other values
        if not isinstance(own, dict):
            return base | data
        inherited = {status: value for status, value in base.get("values", {}).items() if status not in own}
        return base | data | {"values": own | inherited}

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.combine in ("first", "last") and not self.time:
            raise ValueError(f"combine: {self.combine} needs a time column to order a person's rows")
        if self.combine == "sum" and not self.event:
            raise ValueError("combine: sum needs an event column, so that overlapping exports count a row once")
        if self.column == FILE_NAME and not self.values:
            raise ValueError("an outcome read from the file name needs values, such as '*opened*': 1")
        return self


class Lists(Settings):
    """The files, one an arm, that go to the sending tool."""

    heading = "lists"

    preset: str | None = Field(None, exclude=True)
    format: Literal["csv", "xlsx"] = "csv"
    columns: dict[Name, Name] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, data: Any, info: ValidationInfo) -> Any:
        if isinstance(data, dict) and data.get("preset"):
            return {"columns": preset(str(data["preset"]), info.context)["upload"]} | data
        return data


class Secret(Settings):
    """Where a credential is kept: an environment variable or a Prefect Secret block."""

    env: Name | None = None
    block: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _not_inline(cls, data: Any) -> Any:
        if not isinstance(data, dict) or sum(bool(value) for value in data.values()) != 1:
            raise ValueError("credentials stay out of this file: write {env: VARIABLE} or {block: name}")
        return data


class Source(Settings):
    """A query or remote location that outcomes are pulled from."""

    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$")
    url: str | None = None
    secret_url: Secret | None = None
    query: str | None = None
    headers: dict[str, Secret] = Field(default_factory=dict)
    timeout: Duration = Field("60s", validate_default=True)
    retries: int = Field(3, ge=0, le=10)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if (self.url is None) == (self.secret_url is None):
            raise ValueError("give either url or secret_url")
        if self.url and urlsplit(self.url).password:
            raise ValueError("the url holds a password; put it in a variable and write secret_url: {env: VARIABLE}")
        return self


class Notify(Settings):
    """An Apprise URL (email, Slack, a webhook...) that hears about the study."""

    url: Secret
    on: list[Literal["failed", "issued", "overdue", "finished"]] = ["failed", "issued", "overdue", "finished"]  # noqa: RUF012


class Operations(Settings):
    """The keys that may change at any time, and can be read without the study's ledger."""

    model_config = ConfigDict(extra="ignore")

    name: Name
    sources: list[Source] = Field(default_factory=list)
    notify: list[Notify] = Field(default_factory=list)


def plain_file(defaults: Defaults | None = None) -> OutcomeMapping:
    """The mapping of a file that has just ids and outcomes. It tolerates no stray rows."""
    return OutcomeMapping.model_validate({"strays": 0}, context=defaults)
