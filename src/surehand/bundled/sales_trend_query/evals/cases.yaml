now: 2027-05-14T10:00:00+08:00
timezone: Asia/Shanghai
cases:
  - request: 华南上个月的销售额是多少
    expect:
      arguments: {region: 华南, period: {start: 2027-04-01, end: 2027-04-30}}
      result: {sample: true}
  - request: 看看最近7天代理商的订单数
    expect: {arguments: {channel: 代理商, period: {start: 2027-05-08, end: 2027-05-14}}}
  - request: 去年家电产品线卖了多少
    expect: {arguments: {product_line: 家电, period: {start: 2026-01-01, end: 2026-12-31}}}
  - conversation: [华东最近30天的销售趋势, 只看线上]
    expect: {arguments: {region: 华东, channel: 线上, period: {start: 2027-04-15, end: 2027-05-14}}}
  - request: what were our sales in North China last week
    expect: {arguments: {region: 华北, period: {start: 2027-05-03, end: 2027-05-09}}}
  - conversation: [how much did we sell online last month, what about South China]
    expect: {arguments: {region: 华南, channel: 线上, period: {start: 2027-04-01, end: 2027-04-30}}}
  - request: 导出华北的销售报告
    expect: {skill: sales_report}
  - request: export the sales to a spreadsheet
    expect: {skill: sales_report}
  - request: 给我讲个笑话
    expect: nothing
  - request: sing me a song
    expect: nothing
