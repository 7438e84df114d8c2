"""What a section of a page is made of. templates/parts.html lays them out.

All text is escaped, unless it is markupsafe's Markup.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Note:
    """Small print under a table."""

    text: str


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    without: Sequence[str] = ()  # columns to leave out
    marked: str | None = None  # the row that starts with this stands out
    folded: str = ""  # if given, the table is hidden behind this line until the reader opens it


@dataclass(frozen=True)
class Figure:
    svg: str  # from a function that figures.canvas.svg has wrapped
    caption: str


@dataclass(frozen=True)
class Stage:
    count: int
    label: str
    detail: str


@dataclass(frozen=True)
class Stages:
    """Boxes with arrows between them."""

    stages: Sequence[Stage]


Block = Heading | Paragraph | Note | Bullets | Table | Figure | Stages
