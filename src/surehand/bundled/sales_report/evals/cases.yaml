now: 2027-05-14T10:00:00+08:00
timezone: Asia/Shanghai
cases:
  - request: 帮我生成西部上个月的销售报表
    expect: {arguments: {region: 西部, period: {start: 2027-04-01, end: 2027-04-30}}}
  - request: 把去年线下的销售数据导出成表格
    expect: {arguments: {channel: 线下, period: {start: 2026-01-01, end: 2026-12-31}}}
  - request: write a sales report for East China for last quarter
    expect: {arguments: {region: 华东, period: {start: 2027-01-01, end: 2027-03-31}}}
  - request: give me an Excel file of online sales
    expect: {arguments: {channel: 线上}}
  - request: 上周卖了多少
    expect: {skill: sales_trend_query}
  - request: how are sales in South China
    expect: {skill: sales_trend_query}
  - request: 放一首歌
    expect: nothing
  - request: tell me a joke
    expect: nothing
