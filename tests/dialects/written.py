"""Calls as each family of models writes them, after their chat templates."""

import json


def _json(value):
    return json.dumps(value, ensure_ascii=False)


def _bare(value):
    return value if isinstance(value, str) else _json(value)


def _each(calls, call, parameter=None):
    def arguments(given):
        if parameter is None:
            return _json(given)
        texts = {key: _json(isinstance(value, str)) for key, value in given.items()}
        return "".join(parameter.format(key=k, value=_bare(v), is_text=texts[k]) for k, v in given.items())

    return "".join(call.format(name=name, arguments=arguments(given)) for name, given in calls)


def _python(calls):
    def keywords(given):
        return ", ".join(f"{key}={value!r}" for key, value in given.items())

    return "[" + ", ".join(f"{name}({keywords(given)})" for name, given in calls) + "]"


def _printed(calls):
    return "\n".join(f"print(default_api.{_python([call])[1:-1]})" for call in calls)


def _objects(calls):
    return _json([{"name": name, "arguments": given} for name, given in calls])


MARKED = {
    "hermes": lambda c: _each(c, '<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>\n'),
    "qwen": lambda c: _each(
        c,
        "<tool_call>\n<function={name}>\n{arguments}</function>\n</tool_call>\n",
        "<parameter={key}>\n{value}\n</parameter>\n",
    ),
    "glm": lambda c: _each(
        c, "<tool_call>{name}\n{arguments}</tool_call>", "<arg_key>{key}</arg_key>\n<arg_value>{value}</arg_value>\n"
    ),
    "invoke": lambda c: (
        "<function_calls>\n"
        + _each(c, '<invoke name="{name}">\n{arguments}</invoke>\n', '<parameter name="{key}">{value}</parameter>\n')
        + "</function_calls>"
    ),
    "dsml": lambda c: (
        "<｜DSML｜tool_calls>\n"
        + _each(
            c,
            '<｜DSML｜invoke name="{name}">\n{arguments}</｜DSML｜invoke>\n',
            '<｜DSML｜parameter name="{key}" string="{is_text}">{value}</｜DSML｜parameter>\n',
        )
        + "</｜DSML｜tool_calls>"
    ),
    "deepseek": lambda c: (
        "<｜tool▁calls▁begin｜>"
        + _each(c, "<｜tool▁call▁begin｜>{name}<｜tool▁sep｜>{arguments}<｜tool▁call▁end｜>")
        + "<｜tool▁calls▁end｜>"
    ),
    "deepseek-v3": lambda c: (
        "<｜tool▁calls▁begin｜>"
        + _each(c, "<｜tool▁call▁begin｜>function<｜tool▁sep｜>{name}\n```json\n{arguments}\n```<｜tool▁call▁end｜>\n")
        + "<｜tool▁calls▁end｜><｜end▁of▁sentence｜>"
    ),
    "kimi": lambda c: (
        "<|tool_calls_section_begin|>"
        + _each(c, "<|tool_call_begin|>functions.{name}:0<|tool_call_argument_begin|>{arguments}<|tool_call_end|>")
        + "<|tool_calls_section_end|>"
    ),
    "harmony": lambda c: _each(
        c, "<|start|>assistant<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>{arguments}<|call|>"
    ),
    "harmony-recipient-first": lambda c: _each(
        c, "<|start|>assistant to=functions.{name}<|channel|>commentary json<|message|>{arguments}<|call|>"
    ),
    "mistral": lambda c: _each(c, "[TOOL_CALLS]{name}[ARGS]{arguments}"),
    "mistral-list": lambda c: f"[TOOL_CALLS] {_objects(c)}</s>",
    "llama": lambda c: _each(c, "<function={name}>{arguments}</function>"),
    "gemini": lambda c: f"```tool_code\n{_printed(c)}\n```",
    "marked-python": lambda c: f"<|tool_call_start|>{_python(c)}<|tool_call_end|>",
}
BARE = {
    "json": lambda c: _each(c, '{{"name": "{name}", "parameters": {arguments}}}; ')[:-2],
    "json-list": _objects,
    "fenced-json": lambda c: f"```json\n{_objects(c)}\n```",
    "python": _python,
    "printed-python": _printed,
}
FORMATS = MARKED | BARE
