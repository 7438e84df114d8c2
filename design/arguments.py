"""The public functions check their arguments against their own annotations."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from fieldwave.design.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")


def validated(function: Callable[P, T]) -> Callable[P, T]:
    """Raise InputError for an argument of the wrong type, before the function has done anything."""
    signature = inspect.signature(function)

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            call = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{function.__name__}(): {error}") from None
        for name, value in call.arguments.items():
            parameter = signature.parameters[name]
            if parameter.annotation is not Any:
                call.arguments[name] = _checked(function.__name__, parameter, value)
        return function(*call.args, **call.kwargs)

    return checked


def _checked(function: str, parameter: inspect.Parameter, value: object) -> Any:
    """None stands for the default, and a single name or path for a list of one."""
    if value is None and parameter.default is not parameter.empty:
        return parameter.default
    value = _builtin(value)
    if get_origin(parameter.annotation) is Sequence and isinstance(value, str | Path):
        value = [value]
    try:
        return _adapter(parameter.annotation).validate_python(value)
    except ValidationError as error:
        expected = " or ".join(dict.fromkeys(map(_expected, error.errors())))
        cause = f"The argument '{parameter.name}' must be {expected}."
        raise InputError(cause, f"See help(fieldwave.{function}).", seen=[value]) from None


def _expected(problem: ErrorDetails) -> str:
    """What pydantic wanted, as the end of a sentence."""
    if problem["type"] == "path_type":
        return "a path"
    if problem["type"] == "sequence_str" or problem["msg"].endswith("instance of Sequence"):
        return "a list"
    return problem["msg"].removeprefix("Input should be ").partition(", unable to")[0]


def _builtin(value: Any) -> Any:
    """Python's own types in place of numpy's and pandas' numbers, times and one-dimensional containers."""
    if isinstance(value, os.PathLike):
        return Path(value)
    if isinstance(value, Mapping):
        return {_builtin(key): _builtin(item) for key, item in value.items()}
    if isinstance(value, str | bytes) or getattr(value, "ndim", 0) > 1:
        return value
    if hasattr(value, "to_pydatetime"):
        return value.to_pydatetime()
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(map(_builtin, value)) if isinstance(value, Iterable) else value


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    strict = annotation in (timedelta, datetime | None)  # or a number would pass for seconds
    config = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True, strict=strict)
    return TypeAdapter(annotation, config=config)
