"""What a description says and leaves unsaid, and which words say little about any skill."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import filterfalse

from surehand.checks.lint.rules import Finding
from surehand.checks.lint.subject import Subject
from surehand.core.skill import Skill
from surehand.routing.terms import FILLER, FILLERS, words_of
from surehand.text import show


def stems(words: str) -> frozenset[str]:
    """The words of a text, as the router knows them."""
    return frozenset(words_of(words))


_EMPTY = FILLERS | stems(
    """tool function skill helper utility plugin api method handler handle process manage perform run execute use useful
    data information info stuff thing something anything everything various general generic misc operation task action
    request input output result return user given specified related work job simple basic description here goes other
    all kind etc needed"""
)
_EMPTY_CHINESE = re.compile(
    "工具|函数|技能|功能|接口|方法|插件|助手|处理|管理|执行|进行|运行|使用|用于|用来|数据|信息|内容|东西|事情|各种|各类|一些"
    "|通用|相关|操作|任务|请求|输入|输出|结果|返回|用户|指定|描述|说明|获取|可以|有用|实用|其他|所有|[这该此和与及等些做]"
)
_SYNONYMS = stems(
    """fetch retrieve find search query look lookup check show view list calculate calc compute detail report summary
    overview statistics stats figures locate obtain determine provide gets gives read v new"""
)
_PHRASES = re.compile("(?i:looks?[ _]up)|查询|查看|查找|搜索|检索|显示|列出|计算|统计|详情|情况|报表|报告|汇总|概况|查")


def specific_words(text: str) -> frozenset[str]:
    """Those that could not stand in the description of any skill."""
    return stems(text if text.isascii() else _EMPTY_CHINESE.sub(" ", text)) - _EMPTY


@lru_cache(maxsize=16_384)
def telling_words(text: str) -> frozenset[str]:
    """Those that can tell two skills apart, which one more way to say "look up" cannot."""
    text = _PHRASES.sub(" ", text)
    if " " in text and not text[1:].islower():
        text = f"{text} {text.lower()}"  # NUnit is also one word.
    return frozenset(filterfalse(str.isdigit, specific_words(text) - _SYNONYMS))


_PLACEHOLDER = re.compile(
    r"\W*(?:(?:TODO|TBD|FIXME)\b(?!\s+[a-z]*(?:list|item))|(?i:lorem ipsum)|待补充|待填写|待完善|暂无描述)"
)
_WHEN = re.compile(
    r"\b(?:when(?:ever)?|if (?:the |a )?(?:user|you|asked)|trigger\w*|invoke\w*"
    r"|(?:ideal|useful|perfect|best|suitable) for"
    r"|use[ds]? (?:this|it|for|to|after|before|during|only|on|whe\w+|proactively))\b"
    r"|当.{1,60}时|[时前后][,，]?(?:使用|调用|用)|适用|适合|用于|用来|如果用户|用户[想要问说]",
    re.IGNORECASE,
)
_READS = stems(
    """gets gives tells fetch retrieve look lookup find search query list show read check view return calculate
    compute estimate display inspect browse count describe report see preview review provide handle process
    manage deal"""
) | {FILLER + word for word in ("get", "give", "tell")}
_READS_CHINESE = re.compile("查询|查看|查找|查一|获取|搜索|检索|读取|列出|显示|返回|计算|统计|检查|浏览|预览|处理|管理")
_CHANGES = re.compile(
    r"\b(?:(?:creat|delet|remov|updat|sav|stor|writ|overwrit|reserv|schedul|chang|mov|renam|charg|purchas|clos|plac|mak"
    r"|archiv|eras|revok|approv|enabl|disabl|execut|replac|merg|subscrib|invit|issu|purg|rotat|generat|shar|consum)"
    r"(?:e|es|ing)|(?:modif|notif|appl|cop|empt)(?:y|ies|ying)"
    r"|(?:add|send|post|publish|book|cancel|set|reset|pay|buy|sell|transfer|refund|submit|upload|download|insert|edit|mark"
    r"|assign|start|stop|restart|play|turn|clear|drop|register|install|deploy|export|import|append|lock|unlock|grant"
    r"|push|commit|sync|adjust|put|deduct|increment|run|log|sign|open)(?:s|es|[lnpt]?ing)?"
    r"|(?:and|then) (?:e?mail|record|order|print|forward|reply|text|file)s?|side effects?|undone)\b"
    r"|创建|新建|新增|添加|删|移除|清[除空理]|更新|修改|更改|编辑|保存|写|存入"
    r"|发[送给出布邮到]|推送|通知|提交|预[订定约]|下单|取消|撤销"
    r"|设[置为定]|支付|付款|扣|转账|退款|购买|上传|下载|导[入出]"
    r"|标记|分配|启动|停止|重[启置]|打开|关闭|播放|登记|注册|安装|部署|生成|同步|归档",
    re.IGNORECASE,
)
# Only verbs that cannot mean a read: a skill can "create" a chart or "send" a query, and change nothing.
_SURELY_WRITES = re.compile(
    r"(?:delete|cancel|book|reserve|purchase|buy|pay|refund|publish|upload|deploy|overwrite|revoke|place)s?"
    r" (?:an?|the|all|one|every)\b|sends? (?:an? |the )?(?:e?mail|message|sms|text|notification)"
    r"|transfers? (?:money|funds)|删除(?![^，。]*(?:空格|字符|重复))"
    r"|取消|预订|下单|转账|发送(?:一[封条])?(?:邮件|消息|短信|通知)",
    re.IGNORECASE,
)
_CLAUSE = re.compile(r"[.。;；\n]")


def about_wording(subject: Subject) -> Iterator[Finding]:
    """The findings in a skill's description."""
    skill, text = subject.skill, subject.skill.description.strip()
    if skill.effect == "read" and not subject.instructions and (verb := _SURELY_WRITES.match(text)):
        message = f"It is a read, so it may be repeated unasked, but its description begins {show(verb[0])}."
        yield subject.finding("SH205", message, "effect")
    if skill.hidden:  # No model reads it.
        return
    if cause := _why_vague(skill):
        yield subject.finding("SH201", f"The description {cause}.", "description")
        return
    if not (skill.use_when or skill.examples or skill.patterns or skill.deprecated or _WHEN.search(text)):
        yield subject.finding("SH202", "Nothing says when to use it.", "description")
    if skill.effect != "read" and _sounds_harmless(text):
        message = f'Its effect is "{skill.effect}", but the description tells of no change.'
        yield subject.finding("SH204", message, "description")


def _why_vague(skill: Skill) -> str | None:
    if _PLACEHOLDER.match(skill.description):
        return "is a placeholder"
    if skill.use_when:  # The model reads that as a part of the description.
        return None
    words = specific_words(skill.description)
    if not words:
        return "could be that of any skill"
    is_short = len(words_of(skill.description)) <= (3 if skill.description.isascii() else 6)
    return "only repeats the name" if is_short and words <= stems(skill.name) else None


def _sounds_harmless(text: str) -> bool:
    """No list holds every verb of change, so the description must also open with one that tells of none."""
    opening = _CLAUSE.split(text, 1)[0]
    verb = next(iter(words_of(opening)), "")
    by_chinese = re.match(rf"(?:(?:根据|按照?|通过|用于|用来).{{0,12}}?)?(?:{_READS_CHINESE.pattern})", opening)
    return bool(verb in _READS or by_chinese) and not _CHANGES.search(text)
