import json
import os
import signal
import subprocess
import sys

import pytest
from doors.contract import CLERK, GUEST
from doors.serving import serving, signed
from providers import provider  # noqa: F401
from support import surehand, write

from surehand import SkillSet
from surehand.serve import create_app

SKILLS = {
    "shop.py": """
        from datetime import date
        from typing import Annotated
        from surehand import Prefer, skill

        @skill(effect="read", examples=["{city}天气怎么样", "查查{day}{city}的天气"], reply="{city}：{value}")
        def weather(city: str, day: Annotated[date, Prefer("future")] | None = None) -> str:
            "查询天气"
            print("noise")
            return "雨" if day else "晴"

        @skill
        def pay(amount: int) -> int:
            "Pay."
            return amount
    """
}


def test_with_no_model_it_is_the_dialogue():
    write(SKILLS)
    done = surehand("chat", "--session", "a", input="\ufeff北京天气\r\n\r\n明天呢\r\n")
    assert (done.stdout, 'weather -> "雨"' in done.stderr) == ("北京：晴\n北京：雨\n", True)
    assert json.loads(surehand("chat", "--session", "a", "--json", input="那上海呢").stdout)["text"] == "上海：雨"


def test_with_a_model_it_is_the_agent(provider):  # noqa: F811
    write(SKILLS)
    done = surehand("chat", input="Pay 5", env=os.environ | {"SUREHAND_MODEL": "m", "SUREHAND_BASE_URL": provider.url})
    assert (done.stdout, 'repaired amount (number): "5" -> 5' in done.stderr) == ("Paid.\n", True)


@pytest.mark.skipif(os.name != "posix", reason="It needs a pseudo-terminal.")
def test_on_a_terminal_approval_survives_ctrl_d_and_ctrl_c():
    code = (
        "from surehand import skill\n@skill(approval=True, examples=['pay {n}'])\ndef pay(n: int):\n 'Pay.'\n return n"
    )
    write({"shop.py": code})
    keyboard, terminal = os.openpty()
    command, shown = [sys.executable, "-m", "surehand", "chat"], b""
    chat = subprocess.Popen(command, stdin=terminal, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    try:
        for number, answer in enumerate([b"y\n", b"\x04", b""], 1):
            os.write(keyboard, b"pay %d\nyes\n" % number)
            while shown.count(b"[y/N]") < number:
                shown += (more := chat.stderr.read1())
                assert more, shown
            os.write(keyboard, answer)
        chat.send_signal(signal.SIGINT)
        shown += chat.communicate(timeout=60)[1]
    finally:
        chat.kill()
        os.close(keyboard)
        os.close(terminal)
    assert chat.returncode == 1
    assert all(words in shown for words in (b"pay -> 1", b"pay -> forbidden", b"surehand logs")), shown


def test_over_http_a_session_belongs_to_its_user():
    skills = SkillSet.load(write(SKILLS))
    with serving(create_app(skills), headers=signed(skills, CLERK)) as client:
        first = client.post("/chat", json={"text": "明天天气怎么样"}).json()
        then = {"text": "杭州", "session_id": first["session_id"]}
        assert client.post("/chat", json=then, headers=signed(skills, GUEST)).json()["state"] == "unknown"
        second = client.post("/chat", json=then).json()
    assert (first["state"], second["state"], second["slots"]["city"]) == ("asking", "done", "杭州")
