"""What the processes that get killed would each spend a second or two on before their run begins."""

import gc

import fieldwave.flows.wave  # noqa: F401  # isort: skip
import prefect.flow_engine
import prefect.task_engine  # noqa: F401

from fieldwave.design.parse import parse_design
from fieldwave.tasks.outcomes.validate import _batch_definition
from tests.support.field import BASE

parse_design(BASE, "design").model_dump()
_batch_definition()
gc.freeze()
