"""What the keys that a design leaves out stand for."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

Values = dict[str, Any]


class Defaults(BaseModel):
    """The defaults and presets that a study began with. Whatever is not listed here has today's value.

    A study's experiment.yaml is always read with these as pydantic's validation context, so the same file goes on
    meaning the same design in later releases.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    settings: dict[str, Values] = Field(default_factory=dict)  # by the `heading` of each part of the design
    rules: dict[str, Values] = Field(default_factory=dict)  # each rule's own parameters
    presets: dict[str, Values] = Field(default_factory=dict)
