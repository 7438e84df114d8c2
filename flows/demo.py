"""A whole simulated experiment, through the real flows."""

from collections.abc import Callable
from pathlib import Path

from fieldwave.flows.hosting.client import hosted
from fieldwave.flows.run import run
from fieldwave.reports.results.run import Run
from fieldwave.tasks.demo import SimulatedField
from fieldwave.tasks.outcomes.validate import library


def demo(folder: str | Path = "fieldwave-demo", *, progress: Callable[[Run], None] = lambda _: None) -> Path:
    """Simulate the six-arm call study of Kasy and Sautmann (2021) in a new folder. Returns the report's path."""
    field = SimulatedField(Path(folder))
    with hosted(meanwhile=library):
        while True:
            done = run(folder)
            progress(done)
            assert done.path is not None, done.message
            if done.action == "finished":
                return done.path
            field.respond(done.path)
