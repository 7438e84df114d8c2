"""A whole simulated experiment, through the real flows."""

from collections.abc import Callable
from pathlib import Path

from fieldwave.design.arguments import validated
from fieldwave.flows.hosting.client import hosted
from fieldwave.flows.run import run
from fieldwave.reports.results.run import Run
from fieldwave.tasks.demo import SimulatedField
from fieldwave.tasks.expectations import library


@validated
def demo(folder: str | Path = "fieldwave-demo", *, progress: Callable[[Run], None] = lambda _: None) -> Path:
    """Simulate the six-arm call study of Kasy and Sautmann (2021), through the real flows. It takes half a minute.

    Args:
        folder: A new or empty folder for the study.
        progress: Called with the result of each run.

    Returns:
        The path of the report.

    Example:
        >>> import fieldwave
        >>> fieldwave.demo("my-demo").name
        'report.html'
    """
    field = SimulatedField(Path(folder))
    with hosted(meanwhile=library):
        while True:
            done = run(folder)
            progress(done)
            assert done.path is not None, done.message
            if done.action == "finished":
                return done.path
            field.respond(done.path)
