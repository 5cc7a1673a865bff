"""The stage of the call path for a workflow. It imports the rest only for a skill that is one."""

from surehand.calling.call import Call, Route, Stage
from surehand.core.result import Result


def workflow(route: Route, inner: Stage) -> Stage:
    """Run the handler with its nested calls as steps."""
    if not route.skill.workflow:
        return inner
    from surehand.workflow.mending import ProgramRun
    from surehand.workflow.steps import Run

    begin = ProgramRun if route.skill.program else Run

    async def stage(call: Call) -> Result:
        run = call.run = call.run if isinstance(call.run, Run) else begin(call)  # Middleware may proceed twice.
        return await run.go(inner)

    return stage
