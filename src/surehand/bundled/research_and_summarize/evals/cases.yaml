cases:
  - request: 调研一下氢能源
    expect: {arguments: {topic: 氢能源}}
  - request: 帮我调研城市养蜂，附上来源
    expect: {arguments: {topic: 城市养蜂}}
  - request: research heat pumps and summarize it
    expect: {arguments: {topic: heat pumps}}
  - request: do some research on coral bleaching
    expect: {arguments: {topic: coral bleaching}}
  - request: search for heat pumps
    expect: {skill: web_search}
  - request: 讲个笑话
    expect: nothing
