name: ask_expert
version: 1.0.0
description: 向专家模型请教难题。Ask an expert model a hard question, or for a second opinion.
effect: read
timeout: 120
untrusted: true # A model writes it, from text that may be planted.
targets: []
tags: [model]
use_when:
  - The user asks for an expert or a second opinion, or the question needs deeper reasoning than you can give.
  - 用户要请教、咨询专家，或想听另一个模型的意见。
avoid_when:
  - The answer needs fresh news, arithmetic or a summary.
  - 需要最新消息、算术或摘要。
examples:
  - "问问专家[为什么天空是蓝色的](question)"
  - "请教专家：{question}"
  - "请教一下专家，{question}"
  - "咨询一下专家，{question}"
  - "让专家分析一下{question}"
  - "我想听听专家的意见：{question}"
  - "ask the expert [why the sky is blue](question)"
  - "ask an expert: {question}"
  - "get a second opinion on {question}"
  - "consult the expert about {question}"
  - "what does the expert think about {question}"
reply: "{answer}"
parameters:
  type: object
  properties:
    question:
      type: string
      title: 问题 question
      description: The whole question. The expert sees nothing of the conversation, and has no tools.
      pattern: \S
      maxLength: 20000
    background:
      type: string
      title: 背景 background
      description: Facts, code or documents that the answer depends on.
      maxLength: 80000
  required: [question]
  additionalProperties: false
