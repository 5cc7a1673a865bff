cases:
  - request: 请教专家：海水为什么是咸的
    expect: {arguments: {question: 海水为什么是咸的}}
  - request: 让专家分析一下微服务的利弊
    expect: {arguments: {question: 微服务的利弊}}
  - request: "ask an expert: how do vaccines work"
    expect: {arguments: {question: how do vaccines work}}
  - request: get a second opinion on moving to Rust
    expect: {arguments: {question: moving to Rust}}
  - request: 上网查查火星探测
    expect: {skill: web_search}
  - request: Thanks, bye
    expect: nothing
