name: research_and_summarize
version: 1.0.0
description: 调研一个主题，给出带来源的总结。Research a topic on the web, and report the findings with their sources.
timeout: 170
untrusted: true
targets: []
tags: [web, model]
use_when:
  - The user wants a topic researched or investigated, with conclusions drawn from several sources.
  - 用户要调研、研究一个主题，并整理出结论和来源。
avoid_when:
  - The user wants only links, or has given the text or the URL.
  - 用户只要链接，或已经给出了文字或网址。
examples:
  - "调研一下[固态电池](topic)"
  - "研究一下{topic}并总结"
  - "研究一下{topic}"
  - "帮我调研{topic}，附上来源"
  - "搜集{topic}的资料并整理成综述"
  - "做一份关于{topic}的调研"
  - "research [solid-state batteries](topic)"
  - "research {topic} and summarize it"
  - "investigate {topic} and cite sources"
  - "research {topic} and give me sources"
  - "do some research on {topic}"
  - "write a briefing on {topic} with sources"
reply:
  zh: "{summary}\n\n来源：{sources}"
  en: "{summary}\n\nSources: {sources}"
parameters:
  type: object
  properties:
    topic:
      type: string
      title: 主题 topic
      description: What to find out, in words that also serve as a search.
      pattern: \S
      maxLength: 500
  required: [topic]
  additionalProperties: false
steps:
  search:
    skill: web_search
    arguments:
      query: ${{ inputs.topic }}
      num_results: 3
  pages:
    skill: fetch_webpage
    for_each: steps.search.results
    arguments:
      url: ${{ item.link }}
      max_length: 8000
    may_fail: true
  summary:
    skill: summarize_text
    when: steps.search.results
    arguments:
      # The pages that could be read or, if none could, the search's snippets.
      text: >-
        ${{ join(`"\n\n---\n\n"`, steps.pages[?@].join(`"\n"`, [title, url, text])
        || steps.search.results[].join(`"\n"`, [title, link, snippet])) }}
      focus: ${{ inputs.topic }}
      max_length: 1200
output:
  topic: ${{ inputs.topic }}
  summary: ${{ steps.summary.summary }}
  sources: "${{ steps.pages[?@].{title: title, url: url} || steps.search.results[].{title: title, url: link} }}"
  pages_read: ${{ length(steps.pages[?@]) }}
