"""Skills to run first and to copy from, one a folder: `SkillSet.load("surehand.bundled")`."""

from dataclasses import replace

import surehand

# A scheduled reminder is a job, which its user must be able to list and cancel, and asks for as a reminder.
job_status = replace(
    surehand.job_status,
    examples=(
        *surehand.job_status.examples,
        "what reminders do I have",
        "list my reminders",
        "show my reminders",
        "我有哪些提醒",
        "列出我的提醒",
    ),
)
cancel_job = replace(
    surehand.cancel_job, examples=(*surehand.cancel_job.examples, "cancel the reminder {id}", "取消提醒{id}")
)

__all__ = ["cancel_job", "job_status"]
