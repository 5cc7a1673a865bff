# No case has a result or an earlier turn: either would run the skill, and ask the real service.
now: 2027-03-01T09:00:00+08:00
timezone: Asia/Shanghai
cases:
  - request: 杭州天气怎么样
    expect: {arguments: {city: 杭州}}
  - request: 后天成都会下雨吗
    expect: {arguments: {city: 成都, date: 2027-03-03}}
  - request: What's the weather in Shanghai tomorrow?
    expect: {arguments: {city: Shanghai, date: 2027-03-02}}
  - request: temperature in Chicago in fahrenheit
    expect: {arguments: {city: Chicago, units: imperial}}
  - request: 现在几点了
    expect: {skill: get_current_time}
  - request: Tell me a joke
    expect: nothing
