cases:
  - request: 总结这段文字：小镇修了新桥，居民过河不再需要渡船
    expect: {arguments: {text: 小镇修了新桥，居民过河不再需要渡船}}
  - request: 用30字以内总结：图书馆延长了开放时间，读者明显增多
    expect: {arguments: {text: 图书馆延长了开放时间，读者明显增多, max_length: 30}}
  - request: "summarize this text: The town built a bridge and the ferry closed"
    expect: {arguments: {text: The town built a bridge and the ferry closed}}
  - request: "summarize in 40 characters: The library stays open longer and more people come"
    expect: {arguments: {max_length: 40}}
  - request: 总结一下：今天天气很好，我们去了公园
    expect: {arguments: {text: 今天天气很好，我们去了公园}}
  - request: 研究一下海上风电并总结
    expect: {skill: research_and_summarize}
  - request: 早上好
    expect: nothing
