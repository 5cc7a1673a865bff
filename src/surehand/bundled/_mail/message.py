"""A plain-text message, in which what the user wrote stays text."""

import re
from datetime import datetime
from email.header import Header
from email.mime.text import MIMEText
from email.policy import compat32
from email.utils import format_datetime, formataddr, make_msgid

from surehand import SkillError


def check_subject(subject: str) -> None:
    if re.search("[\0-\x08\n-\x1f\x7f-\x9f\u2028\u2029]", subject):
        raise SkillError(
            "Nothing was sent. The subject must be one line of text.", "invalid_arguments", field="subject"
        )


def compose(sender: tuple[str, str], address: str, subject: str, body: str, now: datetime) -> tuple[str, bytes]:
    """The message's id and its bytes. The body is Base64, so no line begins with the dot that ends SMTP's DATA."""
    check_subject(subject)
    message = MIMEText(re.sub(r"\r\n?|\n", "\r\n", body), "plain", "utf-8")
    message["From"] = formataddr(sender)
    message["To"] = address
    # A subject that looks like an encoded word is encoded too, or the reader's program would decode it.
    message["Subject"] = Header(subject, "us-ascii" if subject.isascii() and "=?" not in subject else "utf-8")  # type: ignore[assignment]
    message["Date"] = format_datetime(now)
    message["Message-ID"] = message_id = make_msgid(domain=sender[1].partition("@")[2])
    message["Auto-Submitted"] = "auto-generated"
    return message_id, message.as_bytes(policy=compat32.clone(linesep="\r\n"))
