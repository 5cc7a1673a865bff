cases:
  - request: 帮我搜一下露营装备
    expect: {arguments: {query: 露营装备}}
  - request: 搜索咖啡豆，给我8条结果
    expect: {arguments: {query: 咖啡豆, num_results: 8}}
  - request: search the web for sourdough recipes
    expect: {arguments: {query: sourdough recipes}}
  - request: look up train strikes online
    expect: {arguments: {query: train strikes}}
  - request: 查一下广州明天的天气
    expect: {skill: weather_query}
  - request: Good morning!
    expect: nothing
