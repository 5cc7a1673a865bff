name: fetch_webpage
version: 1.0.0
description: 读取网页的正文。Read the main text of a public web page, as Markdown.
effect: read
timeout: 25
untrusted: true
targets: [url]
tags: [web]
use_when:
  - The user gives a URL and wants what the page says, or a search result must be read in full.
  - 用户给出网址，想打开、抓取或阅读其中的内容。
avoid_when:
  - There is no address yet, so search first. It cannot log in or download files.
  - 还没有地址，需要先搜索；或要登录、下载文件。
examples:
  - "读取网页 [https://example.com/news](url)"
  - "打开{url}看看"
  - "抓取{url}的正文"
  - "这个链接写了什么 {url}"
  - "帮我读一下{url}"
  - "fetch [https://example.org/post/1](url)"
  - "read the page at {url}"
  - "open {url}"
  - "what does {url} say"
  - "get the article from {url}"
  - "get the content of {url}"
  - "what's on the page {url}"
patterns: ['(?i)^(?:what''s (?:on|at) )?(?P<url>https?://[!-~]*[\w/=#])\??$']
reply: "{title}\n\n{text}"
parameters:
  type: object
  properties:
    url:
      type: string
      format: uri
      title: 网址 web address
      description: The page's address, with http:// or https://.
      maxLength: 4000
      x-names: [link]
    max_length:
      type: integer
      title: 最多字符数 most characters
      description: The most characters of text to give. The result says whether there were more.
      minimum: 100
      maximum: 1000000
      default: 50000
  required: [url]
  additionalProperties: false
