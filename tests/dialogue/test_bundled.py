"""Requests to the bundled skills, several of which share their words. No write is confirmed."""

import pytest
from dialogue.catalogue import context

from surehand import Dialogue, SkillSet

LATER = "schedule_reminder_email"


@pytest.fixture(scope="module")
def dialogue():
    with SkillSet.load("surehand.bundled", store="sqlite://") as skills:
        yield Dialogue(skills)


@pytest.fixture
def say(dialogue):
    yield lambda text: dialogue.reply_sync(text, context=context(user="u"))
    dialogue.forget(context(user="u"))


def at(day, hour):
    return f"2027-03-{day}T{hour:02}:00:00+08:00"


@pytest.mark.parametrize(
    ("request_", "body"),
    [
        ("给张三发邮件说", "明天下午三点开会"),
        ("给张三发邮件说", "新年快乐，明天下午三点见"),
        ("给张三发邮件，内容是", "周五不上班"),
        ("给张三发邮件：", "明天下午三点开会"),
        ("写邮件告诉张三", "明天下午三点开会"),
        ("发邮件通知张三", "明天下午三点开会"),
        ("email Ann Lee that ", "the meeting is tomorrow at 3pm"),
        ("send an email to Ann to say ", "I am away next week"),
    ],
)
def test_a_time_in_a_mail_is_a_part_of_it(say, request_, body):
    turn = say(request_ + body)
    assert (turn.state, turn.skill, turn.slots["body"]) == ("confirming", "send_email", body)


@pytest.mark.parametrize(
    ("text", "body", "send_at"),
    [
        ("明天上午9点给张三发邮件说下午三点开会", "下午三点开会", at(11, 9)),
        ("给张三发邮件说下午三点开会，发送时间是明天上午9点", "下午三点开会", at(11, 9)),
        ("email Ann tomorrow at 3pm saying we meet on Friday at 9am", "we meet on Friday at 9am", at(11, 15)),
        ("remind Ann to call tomorrow at 3pm", "call", at(11, 15)),
        ("remind Ann that the meeting is tomorrow at 3pm", "the meeting is tomorrow at 3pm", None),
    ],
)
def test_only_a_time_outside_it_is_when_to_send_it(say, text, body, send_at):
    turn = say(text)
    assert (turn.skill, turn.slots["body"], turn.slots.get("send_at")) == (LATER, body, send_at)


@pytest.mark.parametrize(
    ("text", "send_at"),
    [
        ("email Ann Lee that I will not come tomorrow", None),
        ("remind Ann to call tomorrow", None),
        ("提醒李四交周报", None),
        ("改成提醒李四交周报", at(11, 15)),
    ],
)
def test_another_request_takes_nothing_from_the_one_that_waited(say, text, send_at):
    assert say("明天下午三点提醒张三开会").state == "confirming"
    assert say(text).slots.get("send_at") == send_at


@pytest.mark.parametrize(
    ("text", "title", "start", "end"),
    [
        ("在日历上加个会议，3月14号下午2点到4点", "会议", at(14, 14), at(14, 16)),
        ("在日历上加个发布会，明天下午2到4点", "发布会", at(11, 14), at(11, 16)),
        ("在日历里添加明天上午11点到1点的评审", "评审", at(11, 11), at(11, 13)),
        ("在日历里添加明天14:00-16:00的评审", "评审", at(11, 14), at(11, 16)),
        ("add a meeting to my calendar tomorrow from 2pm to 4pm", None, at(11, 14), at(11, 16)),
        ("add yoga to my calendar tomorrow from 9am to 5", "yoga", at(11, 9), at(11, 17)),
        ("add yoga to my calendar tomorrow from 10pm to 1am", "yoga", at(11, 22), at(12, 1)),
        ("add yoga to my calendar tomorrow from 4pm to 2pm", "yoga", at(11, 16), None),
        ("add yoga to my calendar tomorrow 2-4pm", "yoga", at(11, 14), at(11, 16)),
        ("add yoga to my calendar tomorrow 11-1pm", "yoga", at(11, 11), at(11, 13)),
        ("create an event called review from tomorrow 2pm to Sunday 4pm", "review", at(11, 14), at(14, 16)),
    ],
)
def test_one_phrase_gives_a_start_and_an_end(say, text, title, start, end):
    turn = say(text)
    assert [turn.slots.get(name) for name in ("title", "start", "end")] == [title, start, end]
    assert turn.state == ("confirming" if title and start and end else "asking")


@pytest.mark.parametrize("text", ["sales last quarter excluding online", "non-online sales last month"])
def test_an_excluded_channel_is_asked_about(say, text):
    assert say(text).choices == ("online", "offline", "resellers")


@pytest.mark.parametrize(
    ("text", "skill"),
    [
        ("我有哪些提醒", "job_status"),
        ("show my reminders", "job_status"),
        ("cancel my reminder", "cancel_job"),
        ("设置一个提醒", LATER),
        ("set a reminder", LATER),
    ],
)
def test_reminders_are_listed_and_cancelled_by_that_name(say, text, skill):
    assert say(text).skill == skill


@pytest.mark.parametrize(
    "text",
    [
        "把明天下午3点的会议从日历里删掉",
        "从日历里移除明天上午10点的周会",
        "把日历里明天下午3点的周会推迟到4点",
        "撤回给张三发的邮件",
        "删除上个月的销售报告",
        "delete the event called review tomorrow at 3pm",
        "张三给我发邮件了吗",
        "明天下午3点的周会加到日历了吗",
        "明天下午3点有安排会议没",
        "上个月的销售报告生成了吗",
        "did you email Bob that the build is fixed",
        "is there a meeting on my calendar tomorrow at 3pm",
    ],
)
def test_no_write_begins_from_a_question_about_it_or_a_request_to_undo_it(say, text):
    assert say(text).state == "unknown"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("明天下午3点安排一个取消订单的讨论会", "取消订单的讨论会"),
        ("明天上午9点提醒张三把文件删掉", "把文件删掉"),
        ("给张三发邮件让他把文件删掉", "把文件删掉"),
        ("给张三发邮件说你到了吗", "你到了吗"),
        ("能给张三发邮件说开会吗", "开会"),
        ("别忘了明天上午9点提醒张三开会", "开会"),
        ("add cancel gym membership to my calendar tomorrow at 3pm", "cancel gym membership"),
        ("取消任务 abc123", "abc123"),
    ],
)
def test_such_words_may_be_in_a_note_or_be_what_the_skill_does(say, text, value):
    turn = say(text)
    assert turn.state == "confirming" and value in turn.slots.values()


@pytest.mark.parametrize(
    ("change", "title", "start"),
    [
        ("把评审会改到周五下午3点", "评审会", at(12, 15)),
        ("move 评审会 to Friday at 4pm", "评审会", at(12, 16)),
        ("把评审会改成周会", "周会", at(11, 15)),
        ("标题改成周五下午3点", "周五下午3点", at(11, 15)),
    ],
)
def test_a_thing_that_is_changed_to_a_time_is_moved(say, change, title, start):
    say("明天下午3点安排一个评审会")
    assert say(change).slots == {"title": title, "start": start}
