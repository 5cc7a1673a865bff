"""A call of `send_email`, kept as a job until its time."""

from datetime import datetime

from surehand import Context, Inject, Job
from surehand.bundled._mail.contacts import address_of
from surehand.bundled._mail.message import check_subject
from surehand.bundled._mail.settings import MailSettings


def run(
    recipient_email: str, subject: str, body: str, send_at: datetime, context: Context, settings: Inject[MailSettings]
) -> dict[str, str]:
    # What would fail later is refused now, while the user is there to hear it.
    settings.check()
    check_subject(subject)
    address = address_of(recipient_email, settings.contacts_file)
    submitted = context.submit_sync(
        "send_email", {"recipient_email": address, "subject": subject, "body": body}, at=send_at
    )
    job: Job = submitted.unwrap()
    return {
        "job_id": job.id,
        "state": job.state,
        "recipient_email": address,
        "subject": subject,
        "send_at": job.due.isoformat(timespec="seconds"),
        # After its first sentence, the message says if no worker is there to send it.
        "warning": (submitted.message or "").partition(". ")[2],
    }
