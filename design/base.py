"""Building blocks that the parts of experiment.yaml share."""

import re
from datetime import timedelta
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from fieldwave.design.defaults import Defaults
from fieldwave.design.messages import suggest

_UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400, "weeks": 604800}


class Settings(BaseModel):
    """A frozen part of the design that refuses keys it does not know."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )
    heading: ClassVar[str] = ""  # the name under which ledgers keep this part's defaults, so it never changes

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any, info: ValidationInfo) -> Any:
        """Keys that are left out take the study's own defaults, if it has any."""
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields and cls.model_config["extra"] == "forbid":
                raise UnknownKey(key, suggest(key, cls.model_fields))
        if isinstance(info.context, Defaults):
            return info.context.settings.get(cls.heading, {}) | data
        return data

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Today's default of each key that the ledger records, as plain data."""
        found = {}
        for key, field in cls.model_fields.items():
            if not field.is_required() and not field.exclude:
                value = field.get_default(call_default_factory=True)
                found[key] = value.chosen() if isinstance(value, Settings) else value
        return found

    def chosen(self) -> dict[str, Any]:
        """The keys that differ from today's defaults, as plain data."""
        return self.model_dump(mode="json", exclude_defaults=True)


class UnknownKey(ValueError):
    def __init__(self, key: str, hint: str) -> None:
        super().__init__(f"unknown key '{key}'. {hint}")
        self.key = key


def _duration(value: Any) -> Any:
    if not isinstance(value, str) or value.startswith("P"):  # ISO 8601, as the ledger records it
        return value
    if match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([a-z]+)", value.strip().lower()):
        for unit, seconds in _UNITS.items():
            if unit.startswith(match[2]):
                return timedelta(seconds=float(match[1]) * seconds)
    raise ValueError("write a duration with its unit, such as 36h, 7d or 2 weeks")


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


Duration = Annotated[timedelta, BeforeValidator(_duration), Field(gt=timedelta(0), le=timedelta(days=3660))]
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]
Names = Annotated[list[Name], BeforeValidator(_listed)]
Listed = BeforeValidator(_listed)


class Condition(Settings):
    """A test on one column. A bare value or list is short for `one_of`."""

    heading = "condition"

    one_of: Names | None = None
    none_of: Names = Field(default_factory=list)
    min: float | None = None
    max: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, data: Any) -> Any:
        return data if isinstance(data, dict | Condition) else {"one_of": data}
