name: summarize_text
version: 1.0.0
description: 把一段文字总结成摘要。Summarize a text within a given length.
effect: read
timeout: 120
untrusted: true # A model writes it, from text that may be planted.
targets: []
tags: [model]
use_when:
  - The user gives a text and wants it shorter, or wants its gist.
  - 用户给出一段文字，要总结、概括或提炼要点。
avoid_when:
  - The user gives only a topic to research or a URL, or wants a translation.
  - 用户只给了要调研的主题或网址，或想要翻译。
examples:
  - "总结这段文字：{text}"
  - "帮我概括一下：{text}"
  - "用[50](max_length)字以内总结：{text}"
  - "给这段话写个摘要：{text}"
  - "提炼要点：{text}"
  - "summarize this text: {text}"
  - "summarise this: {text}"
  - "summarize in [100](max_length) characters: {text}"
  - "give me the gist of this: {text}"
  - "tl;dr {text}"
# The text's own words may be those of any other skill.
patterns:
  - '(?s)^(?:请|帮我)?(?:总结|概括)(?:一下)?(?:这段[话文]字?)?[:：]\s*(?P<text>.+)'
  - '(?is)^(?:please |(?:can|could) you )*summari[sz]e(?: this| the following)?(?: text| paragraph)?(?: for me)?[:?]\s*(?P<text>\S.*)'
reply: "{summary}"
parameters:
  type: object
  properties:
    text:
      type: string
      title: 原文 text
      description: The text itself, in full.
      pattern: \S
      maxLength: 100000
    max_length:
      type: integer
      title: 最多字数 most characters
      description: The most characters in the summary. An English word takes about six.
      minimum: 10
      maximum: 10000
      default: 500
    focus:
      type: string
      title: 侧重点 focus
      description: What the reader wants to learn from the text. The summary is then in this language.
      maxLength: 500
  required: [text]
  additionalProperties: false
