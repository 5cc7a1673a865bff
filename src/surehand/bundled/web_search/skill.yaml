name: web_search
version: 1.0.0
description: 搜索网页，给出标题、链接和摘录。Search the web for titles, links and snippets.
effect: read
timeout: 25
retry: 2
untrusted: [title, snippet] # Not link, so that a hit can be read without a question.
targets: []
tags: [web]
use_when:
  - The user wants to search online, or needs news, links or facts that may have changed.
  - 用户要上网搜索、找链接或查最新消息。
avoid_when:
  - The user gives a URL to read, wants researched conclusions, or asks about the weather.
  - 用户给了网址、要调研总结，或问天气。
examples:
  - "搜索[量子计算](query)"
  - "帮我搜一下{query}"
  - "上网查查{query}"
  - "上网查{query}"
  - "在网上找{query}的链接"
  - "搜索{query}，给我[3](num_results)条结果"
  - "search for [electric cars](query)"
  - "search the web for {query}"
  - "google {query}"
  - "look up {query} online"
  - "find the top [3](num_results) links about {query}"
  - "搜{query}"
  - "百度一下{query}"
  - "网上搜索{query}"
  - "帮我找找关于{query}的资料"
  - "search {query}"
  - "search online for {query}"
  - "look up {query}"
  - "find articles and pages on {query}"
  - "do a web search on {query}"
  - "search for {query}, top {num_results} results"
  - "find information about {query}"
  - "搜搜{query}"
  - "what's the latest news on {query}"
  - "search the internet for {query}"
reply: {zh: "搜索结果：{results}", en: "Results: {results}"}
parameters:
  type: object
  properties:
    query:
      type: string
      title: 搜索词 search words
      description: The words to search for, as one would type them into a search engine.
      pattern: \S
      maxLength: 500
      x-names: [q, keywords]
    num_results:
      type: integer
      title: 结果数 number of results
      description: The most results to give.
      minimum: 1
      maximum: 20
      default: 5
  required: [query]
  additionalProperties: false
