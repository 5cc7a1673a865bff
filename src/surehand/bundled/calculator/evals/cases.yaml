cases:
  - request: 帮我算一下0.1+0.2
    expect: {arguments: {expression: 0.1+0.2}, result: {result: 0.3}}
  - request: 128÷4等于多少
    expect: {result: {result: 32}}
  - request: calculate 2^16
    expect: {result: {result: 65536}}
  - request: how much is 18 * 4.5
    expect: {result: {result: 81}}
  - request: 37*41
    expect: {result: {result: 1517}}
  - request: 负五乘以三是多少
    expect: {result: {result: -15}}
  - request: 上个月卖了多少
    expect: {skill: sales_trend_query}
  - request: tell me a joke
    expect: nothing
