"""Skills to run first and to copy from, one a folder: `SkillSet.load("surehand.bundled")`."""

# A scheduled reminder is a job, which its user must be able to list and cancel.
from surehand import cancel_job, job_status

__all__ = ["cancel_job", "job_status"]
