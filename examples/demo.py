"""A tour with the bundled skills: offline, with no key and no model, in a temporary folder."""

import json
import os
import socket
from contextlib import chdir, contextmanager
from email import message_from_bytes, policy
from pathlib import Path
from tempfile import TemporaryDirectory

from aiosmtpd.controller import Controller
from rich.console import Console

from surehand import Context, Dialogue, Jobs, SkillSet, Worker

USER = Context(user="demo", timezone="Asia/Shanghai", session_id="demo")
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def heading(text):
    console.print(f"\n{text}\n", style="bold")


def line(who, text, style=None):
    console.print(f"  {who:>8}  {text}", style=style)


def call(skills, name, arguments, key=None):
    line("model", f"{name} {arguments}" + (f"  (key {key})" if key else ""), "cyan")
    return skills.call_sync(name, arguments, context=USER, key=key)


def repair(skills):
    heading("1. A dirty call has one reading, so it is repaired")
    result = call(skills, "sales_trend_query", "{'period': '上个月', region: 'East China', 'Channel': 'online',}")
    for each in result.repairs:
        if each.field:
            before, after = (json.dumps(value, ensure_ascii=False) for value in (each.before, each.after))
            line("repaired", f"{each.field}: {before} → {after}", "yellow")
    line("result", result.to_dict()["value"]["summary"]["en"], "green")


def refusal(skills):
    heading("2. An ambiguous call is refused, with what the model needs to put it right")
    result = call(skills, "create_calendar_event", '{"title": "Review", "start": "tomorrow at 4"}')
    line("refused", result.error.message.replace("\n", " "), "red")


def conversation(skills):
    heading("3. A conversation with no model: the second turn keeps what the first one said")
    dialogue = Dialogue(skills)
    for text in ("上个月华东的销售额怎么样？", "那华南呢？"):
        line("user", text, "cyan")
        line("surehand", dialogue.reply_sync(text, context=USER).text, "green")


def reminder(skills, inbox):
    heading("4. A reminder is scheduled twice under one key, and arrives once")
    arguments = '{"recipient_email": "张三", "body": "下午三点开会", "send_at": "5秒后"}'
    jobs = Jobs(skills)
    with Worker(skills):
        for _ in range(2):
            result = call(skills, "schedule_reminder_email", arguments, key="r-1")
            told = "job {job_id}, due {send_at}".format_map(result.unwrap())
            line("replayed" if result.replayed else "result", told, "green")
        for job in jobs.list_sync():
            line("worker", f"job {job.id} is {jobs.wait_sync(job.id, timeout=30).state}")
    for message in inbox:
        line("inbox", f"To: {message['To']}  Subject: {message['Subject']}  {message.get_content()}", "green")
    console.print(f"\nMessages at the local SMTP server: {len(inbox)}")


class Inbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@contextmanager
def mail_server():
    """A real SMTP server on this machine, and the settings that point the skills at it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    os.environ.update(SMTP_HOST="127.0.0.1", SMTP_PORT=str(port), SMTP_SECURITY="none", SMTP_FROM="demo@example.com")
    Path("contacts.csv").write_text("name,email\n张三,zhangsan@example.com\n", "utf-8")
    server = Controller(Inbox(), "127.0.0.1", port, server_hostname="localhost")
    server.start()
    try:
        yield server.handler
    finally:
        server.stop()


def main():
    # The tour must not reach your own store, database, calendar or mail server.
    for name in list(os.environ):
        if name.upper().startswith(("SUREHAND_", "SMTP_", "CONTACTS_", "SALES_", "CALDAV_")):
            del os.environ[name]
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ["XDG_CONFIG_HOME"] = folder
        Path("pyproject.toml").touch()  # Makes this folder the project, wherever it lies.
        with mail_server() as inbox, SkillSet.load("surehand.bundled") as skills:
            repair(skills)
            refusal(skills)
            conversation(skills)
            reminder(skills, inbox)


if __name__ == "__main__":
    main()
