"""How a file is known when a part of its name is a person's, and so is kept out of the ledger."""

import os
from collections.abc import Collection

from fieldwave.methods.draw import keys
from fieldwave.storage.folder import Folder

_OPENING = "[name-"


def stand_in(folder: Folder, name: str) -> str:
    """For each such part. It is made from the whole name, so two files never come to be called the same."""
    (tag,) = keys.tags(folder.read_secret(), "file", [os.fsencode(name)])
    return f"{_OPENING}{tag:016x}]"


def known_as(folder: Folder, name: str, recorded: Collection[str]) -> str:
    """The one among the `recorded` names that is this file's, or else its own."""
    if name in recorded or not any(_OPENING in each for each in recorded):
        return name
    own = stand_in(folder, name)
    return next((each for each in recorded if own in each), name)
