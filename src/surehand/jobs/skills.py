"""The skills with which a model follows and cancels its own user's jobs."""

from typing import TYPE_CHECKING, Any, cast

from surehand.calling.call import Call
from surehand.calling.table import built_in
from surehand.core.context import Context
from surehand.core.job import JOB_STATES, JobState
from surehand.core.skill import Skill
from surehand.core.values import with_media
from surehand.jobs.client import table_of

if TYPE_CHECKING:
    from surehand.jobs.table import JobTable

_PAGE = 20
_ID = {"type": "string", "description": "The job's id.", "maxLength": 64}


def _table(context: Context) -> "JobTable":
    return table_of(cast(Call, context.running).route.host.store)


@built_in
def _status(context: Context, id: str | None = None, state: JobState | None = None, before: str | None = None) -> Any:
    from surehand.jobs.table import no_such_job

    table = _table(context)
    if not id:
        jobs = table.page(context, _PAGE + 1, before, state)
        listed = [{name: part for name, part in job.brief().items() if name != "result"} for job in jobs[:_PAGE]]
        return {"jobs": listed, "has_older": len(jobs) > _PAGE}
    job = table.get(id, context)
    if job is None:
        raise no_such_job(id)
    return with_media(job.brief(), {media.id: media for media in table.media_of(job.id)})


@built_in
def _cancel(context: Context, id: str) -> Any:
    return _table(context).cancel(id, context).brief()


job_status = Skill.from_schema(
    name="job_status",
    description=(
        "Check the user's background or scheduled jobs. 查看后台任务和定时任务。\n"
        "It gives one job's state, progress and result. With no id, it lists their jobs, newest first."
    ),
    parameters={
        "type": "object",
        "properties": {
            "id": _ID,
            "state": {"enum": list(JOB_STATES), "type": "string", "description": "List only jobs in this state."},
            "before": _ID | {"description": "List only jobs older than the one with this id."},
        },
    },
    handler=_status,
    effect="read",
    tags="jobs",
    examples=[
        "is job {id} done yet",
        "how far along is my job",
        "list my scheduled jobs",
        "任务{id}完成了吗",
        "后台任务的进度怎么样",
        "我有哪些定时任务",
    ],
    reply={"zh": "最近的任务：{jobs}", "en": "Your latest jobs: {jobs}"},  # One job is shown whole, as lines.
)

cancel_job = Skill.from_schema(
    name="cancel_job",
    description=(
        "Cancel one of the user's background or scheduled jobs. 取消后台任务或定时任务。\n"
        "It has stopped only once its state is cancelled."
    ),
    parameters={"type": "object", "properties": {"id": _ID}, "required": ["id"]},
    handler=_cancel,
    effect="idempotent",
    targets="id",
    tags="jobs",
    examples=["cancel job {id}", "stop the scheduled job", "取消任务{id}", "把那个定时任务停掉"],
    reply={"zh": "任务 {id} 现在的状态是 {state}。", "en": "Job {id} is now {state}."},
)
