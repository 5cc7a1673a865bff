from pathlib import Path

import pytest
from mail_server import PASSWORD, mail_server
from servers import free_port

from surehand import SkillSet


@pytest.fixture
def inbox(monkeypatch):
    with mail_server(monkeypatch) as inbox:
        yield inbox


@pytest.fixture
def send():
    with SkillSet.load(Path(__file__).parent.parent) as skills:
        yield lambda to="张三", **more: skills.call_sync("send_email", {"recipient_email": to, "body": "开会"} | more)


def test_mail_arrives_by_name_or_address_over_one_connection(inbox, send):
    sent = send()
    assert send("ANN@example.com").ok and send("ann lee").ok and send("李四 <li2@example.com>").ok
    assert inbox.recipients == ["zhangsan@example.com", "ann@example.com", "ann@example.com", "li2@example.com"]
    first = inbox.messages[0]
    assert (first["Subject"], first.get_content(), first["From"]) == ("提醒通知", "开会", "bot@example.com")
    assert first["Message-ID"] == sent.value["message_id"] and inbox.logins == 1


@pytest.mark.parametrize(
    "subject", ["=?utf-8?q?a=0D=0ABcc:_x@example.com?=", "很长的主题 " * 30 + "完", "word " * 39 + "end"]
)
def test_text_stays_text(inbox, send, subject):
    assert send(subject=subject, body="a\n.\nRCPT TO:<x@example.com>\r.\r" + "长" * 2000).ok
    (message,) = inbox.messages
    assert message["Subject"] == subject and "Bcc" not in message
    assert message.get_content().splitlines() == ["a", ".", "RCPT TO:<x@example.com>", ".", "长" * 2000]


def test_what_is_refused_never_reaches_the_server(inbox, send):
    for to in ["x@example.com", "张", "ann@example.com, x@example.com", "ann@example.com\nBcc: x@example.com", "姓名"]:
        assert send(to).error.code == "forbidden"
    for mark in "\r\n\x85\u2028":
        assert send(subject=f"Hi{mark}Bcc: x@example.com").error.code == "invalid_arguments"
    assert "li1@example.com or li2@example.com" in send("李四").error.message
    Path("contacts.csv").write_bytes(b"")
    assert "allows nobody" in send("ann@example.com").error.message
    Path("contacts.csv").unlink()
    assert "CONTACTS_FILE" in send().error.message and inbox.logins == 0


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffname,email\r\n张三,z@example.com\r\n",
        "通讯录\n\n序号;电子邮箱;姓名;备注\n1; z@example.com ;张　三;a, b, c, d\n",
        "Name\tE-mail Address\tManager\n张三\tz@example.com\t李四\n王五\tw@example.com\t张三\n",
        "张三，z＠example.com",
        "# 张三,old@example.com\n张三 <z@example.com>\n",
        "z@example.com,张三\nZ@example.com,张三\n",
    ],
)
def test_the_list_as_people_save_it(inbox, send, text):
    Path("contacts.csv").write_text(text, "utf-8", newline="")
    assert send().value["recipient_email"] == "z@example.com"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("张三,z@example.com".encode("gbk"), "UTF-8"),
        ("张三,z@example.com,销售部".encode(), "headed name and email"),
        ("name,email\n张三,z@example.com\n张三,z.example.com".encode(), "line 3"),
    ],
)
def test_a_list_that_cannot_be_read_says_why(inbox, send, content, cause):
    Path("contacts.csv").write_bytes(content)
    assert cause in send().error.message and not inbox.messages


@pytest.mark.parametrize(
    ("command", "fault"), [("RCPT", "451 Later"), ("RCPT", "drop"), ("DATA", "452 Full"), ("RSET", "drop")]
)
def test_a_passing_failure_before_the_effect_is_tried_again(inbox, send, command, fault):
    assert send().ok
    inbox.faults[command] = [fault]
    assert send().ok and len(inbox.messages) == 2 and not inbox.faults[command]


@pytest.mark.parametrize("command", ["RCPT", "DATA"])
def test_a_refusal_is_final_and_leaves_no_doubt(inbox, send, command):
    inbox.faults[command] = ["550 No such user"]
    error = send().error
    assert (error.code, error.retryable, inbox.messages) == ("failed", False, []) and "550 No such" in error.message
    assert send().ok


@pytest.mark.parametrize("fault", ["drop", "hang", "nonsense"])
def test_a_lost_answer_to_the_message_is_unknown_and_not_repeated(inbox, send, monkeypatch, fault):
    monkeypatch.setenv("SMTP_TIMEOUT", "1")
    inbox.faults["DATA"] = [fault]
    assert send().error.code == send().error.code == "outcome_unknown" and len(inbox.messages) == 1


def test_an_outage(inbox, send, monkeypatch):
    monkeypatch.setenv("SMTP_PORT", str(free_port()))
    error = send().error
    assert (error.code, error.retryable) == ("unavailable", True) and "Nothing was sent" in error.message


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SMTP_HOST", ""),
        ("SMTP_USERNAME", ""),
        ("SMTP_PASSWORD", ""),
        ("SMTP_PASSWORD", "wrong-horse-17"),
        ("SMTP_FROM", "nobody"),
        ("SMTP_CA_FILE", ""),
        ("SMTP_CA_FILE", "contacts.csv"),
    ],
)
def test_a_wrong_setting_is_named(inbox, send, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    result = send()
    assert name in result.error.message and not result.error.retryable
    assert PASSWORD not in result.text and not inbox.messages


@pytest.mark.parametrize("security", ["tls", "none"])
def test_other_kinds_of_server(send, monkeypatch, security):
    monkeypatch.setenv("SMTP_SECURITY", security)
    with mail_server(monkeypatch, security) as inbox:
        assert send().ok and len(inbox.messages) == 1


@pytest.mark.parametrize(
    ("server", "cause"), [({"security": "none"}, "STARTTLS"), ({"certified": "mail.test"}, "mismatch")]
)
def test_the_password_goes_only_to_a_verified_server(send, monkeypatch, server, cause):
    with mail_server(monkeypatch, **server) as inbox:
        assert cause in send().error.message and inbox.logins == 0
