"""Start a new experiment's folder."""

from importlib.resources import files
from pathlib import Path

from fieldwave.design.arguments import validated
from fieldwave.design.errors import InputError
from fieldwave.storage.files import write_bytes
from fieldwave.storage.folder import Folder


@validated
def init(folder: str | Path) -> Path:
    """Start a study's folder, with a commented experiment.yaml to edit, an inbox, a secret key and a .gitignore.

    Args:
        folder: It is created if need be, and must not hold a study yet.

    Returns:
        The path of experiment.yaml.

    Example:
        >>> import fieldwave
        >>> fieldwave.init("study").name
        'experiment.yaml'
    """
    place = Folder(folder)
    if place.design_file.exists() or place.database.exists():
        raise InputError(f"{place.root} already holds an experiment.", "Edit it, or name another folder.")
    write_bytes(place.design_file, files("fieldwave.design").joinpath("template.yaml").read_bytes())
    place.prepare()
    return place.design_file
