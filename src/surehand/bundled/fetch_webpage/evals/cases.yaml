# No name under .invalid exists, so these cases can reach no site.
cases:
  - request: 抓取https://tea.invalid/news/1.html的正文
    expect: {arguments: {url: "https://tea.invalid/news/1.html"}}
  - request: 帮我读一下 https://tea.invalid/blog?id=7
    expect: {arguments: {url: "https://tea.invalid/blog?id=7"}}
  - request: read the page at https://tea.invalid/docs/start
    expect: {arguments: {url: "https://tea.invalid/docs/start"}}
  - request: what does https://tea.invalid/about say
    expect: {arguments: {url: "https://tea.invalid/about"}}
  - request: search the web for tea shops
    expect: {skill: web_search}
  - request: 你好呀
    expect: nothing
