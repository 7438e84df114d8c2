"""What flows use of Prefect while they run: steps and secrets."""

import os
import traceback
from collections.abc import Callable
from functools import cache
from typing import Any, ParamSpec, TypeVar, cast

from prefect import task
from prefect.blocks.system import Secret as SecretBlock
from prefect.cache_policies import NO_CACHE

from fieldwave.design.errors import InputError
from fieldwave.design.exchange import Secret

P = ParamSpec("P")
T = TypeVar("T")


class StepFailed(RuntimeError):
    """An unexpected error, without its text: Prefect stores that, and it may quote someone's data."""

    def __init__(self, error: Exception) -> None:
        where = traceback.extract_tb(error.__traceback__)[-1]
        super().__init__(f"{type(error).__name__} in {where.name} ({where.filename}, line {where.lineno})")
        self.original = error


def _run_step(work: Callable[[], Any]) -> list[Callable[[], Any]]:
    try:
        result = work()
        return [lambda: result]  # closures keep Prefect from walking through the data
    except (InputError, OSError):
        raise
    except Exception as error:
        failure = StepFailed(error)
    raise failure  # outside the handler, so that the error is not chained to it


@cache
def _task(name: str) -> Any:
    # No retries, whatever the user's profile says: a step that failed has left entries in the ledger in memory.
    return task(name=name, cache_policy=NO_CACHE, persist_result=False, retries=0)(_run_step)


def step(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run a function from tasks/ as a Prefect task named after it. Neither its inputs nor its result are stored."""
    name = function.__name__.replace("_", " ")
    (result,) = _task(name)(lambda: function(*args, **kwargs))
    return cast(T, result())


def reveal(secret: Secret) -> str:
    """The value of the environment variable or Prefect block that `secret` names."""
    if secret.env:
        value = os.environ.get(secret.env)
        if not value:
            raise InputError(
                f"The environment variable {secret.env}, which experiment.yaml names, is not set.",
                "Set it where the study runs.",
            )
        return value
    try:
        block = cast(Any, SecretBlock.load(str(secret.block)))
        return str(block.get())
    except ValueError:
        raise InputError(
            f"There is no Prefect Secret block '{secret.block}', which experiment.yaml names.",
            "Create it on the Prefect server, or correct the name.",
        ) from None
