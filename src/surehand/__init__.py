"""Define, run, test and serve the skills (tools) of LLM agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surehand.agent.agent import Agent as Agent
    from surehand.agent.agent import Answer as Answer
    from surehand.calling.call import Call as Call
    from surehand.calling.paging import read_result as read_result
    from surehand.calling.terms import Terms as Terms
    from surehand.codemode import CodeMode as CodeMode
    from surehand.core.context import Context as Context
    from surehand.core.context import Progress as Progress
    from surehand.core.date_range import DateRange as DateRange
    from surehand.core.handler import Inject as Inject
    from surehand.core.job import Job as Job
    from surehand.core.limits import Limits as Limits
    from surehand.core.media import Media as Media
    from surehand.core.policies import AllowList as AllowList
    from surehand.core.policies import Approval as Approval
    from surehand.core.policies import ApprovalRequest as ApprovalRequest
    from surehand.core.policies import Cache as Cache
    from surehand.core.policies import RateLimit as RateLimit
    from surehand.core.policies import Retry as Retry
    from surehand.core.result import Result as Result
    from surehand.core.skill import Skill as Skill
    from surehand.defining.decorator import skill as skill
    from surehand.dialogue import Dialogue as Dialogue
    from surehand.dialogue import Turn as Turn
    from surehand.errors import DefinitionError as DefinitionError
    from surehand.errors import SkillError as SkillError
    from surehand.inject.per_call import PerCall as PerCall
    from surehand.jobs.client import Jobs as Jobs
    from surehand.jobs.skills import cancel_job as cancel_job
    from surehand.jobs.skills import job_status as job_status
    from surehand.jobs.worker import Worker as Worker
    from surehand.phrases.numbers import read_number as read_number
    from surehand.routing.router import Router as Router
    from surehand.schema.marks import Aliases as Aliases
    from surehand.schema.marks import Prefer as Prefer
    from surehand.schema.marks import Sensitive as Sensitive
    from surehand.skillset import SkillSet as SkillSet
    from surehand.store import Store as Store
    from surehand.store import StoreError as StoreError
    from surehand.workflow.graph import Workflow as Workflow

# Each name is imported on first use, so that a program pays only for the parts that it needs.
_HOMES = {
    "Agent": "agent.agent",
    "Aliases": "schema.marks",
    "AllowList": "core.policies",
    "Answer": "agent.agent",
    "Approval": "core.policies",
    "ApprovalRequest": "core.policies",
    "Cache": "core.policies",
    "Call": "calling.call",
    "CodeMode": "codemode",
    "Context": "core.context",
    "DateRange": "core.date_range",
    "DefinitionError": "errors",
    "Dialogue": "dialogue",
    "Inject": "core.handler",
    "Job": "core.job",
    "Jobs": "jobs.client",
    "Limits": "core.limits",
    "Media": "core.media",
    "PerCall": "inject.per_call",
    "Prefer": "schema.marks",
    "Progress": "core.context",
    "RateLimit": "core.policies",
    "Result": "core.result",
    "Retry": "core.policies",
    "Router": "routing.router",
    "Sensitive": "schema.marks",
    "Skill": "core.skill",
    "SkillError": "errors",
    "SkillSet": "skillset",
    "Store": "store",
    "StoreError": "store",
    "Terms": "calling.terms",
    "Turn": "dialogue",
    "Worker": "jobs.worker",
    "Workflow": "workflow.graph",
    "cancel_job": "jobs.skills",
    "job_status": "jobs.skills",
    "read_number": "phrases.numbers",
    "read_result": "calling.paging",
    "skill": "defining.decorator",
}

if not TYPE_CHECKING:
    # Loading takes every skill that a module holds, so `import *` must bring none.
    __all__ = [name for name in _HOMES if name not in ("cancel_job", "job_status", "read_result")]

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'surehand' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"surehand.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return list(_HOMES)
