"""The main job, offline: hand skills to a model, and answer its calls. The model's reply is written out here."""

import json
from pathlib import Path

from surehand import SkillSet

skills = SkillSet.load(Path(__file__).with_name("skills.py"))

print("1. What the model is given\n")
for tool in skills.tools("openai"):
    print(json.dumps(tool, ensure_ascii=False))

calls = [
    ("convert", '{"degrees": "100", "to": "f",}'),
    ("reserve", '{"item": "茶壶", "count": 2}'),
    ("reserve", '{"item": "茶壶", "count": 2}'),
    ("convert", '{"degres": 100, "to": "K"}'),
    ("reserve", '{"item": "tea", "count": 1'),
]
reply = {
    "role": "assistant",
    "tool_calls": [
        {"id": f"call_{number}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for number, (name, arguments) in enumerate(calls)
    ],
}

print("\n2. What it calls, and what it reads back")
for (name, arguments), message in zip(calls, skills.answer_sync(reply, "openai"), strict=True):
    print(f"\n> {name} {arguments}\n< {message['content']}")
