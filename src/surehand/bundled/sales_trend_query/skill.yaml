name: sales_trend_query
version: 1.0.0
description: >-
  查询销售趋势 / Look up sales figures and their trend.
  Gives the total, the order count, the change on the previous period and on the year before, the best day and a short
  series. It makes no file; for that, use sales_report. If the result says sample, tell the user that the data is made up.
effect: read
timeout: 30
tags: [sales]
priority: 1 # In a close call with sales_report, answering does less harm than writing files.
use_when:
  - 用户想知道销售额、订单数、业绩、走势、环比或同比。
  - The user asks how much was sold, or how sales, revenue or orders are doing.
avoid_when:
  - 生成、导出或下载报告、报表、图表、表格文件。
  - Export or download of a report, chart, spreadsheet or Excel file.
parameters:
  type: object
  properties:
    period:
      format: date-range
      x-prefer: past
      description: 时间范围 / The days to cover, both ends included. By default the last 30 days, ending today.
    region:
      type: string
      enum: [华北, 华东, 华南, 西部]
      x-aliases:
        华北: [North China, north, northern, 华北区, 华北地区]
        华东: [East China, east, eastern, 华东区, 华东地区]
        华南: [South China, south, southern, 华南区, 华南地区]
        西部: [West China, west, western, 西部地区]
      description: 地区 / The sales region, which is North, East, South or West China. Leave it out for all.
    channel:
      type: string
      enum: [线上, 线下, 代理商]
      x-aliases:
        线上: [online, e-commerce, 电商, 电商渠道, 电子商务, 网上]
        线下: [offline, in-store, stores, 门店, 实体店]
        代理商: [resellers, reseller, agents, agent, distributors, distributor, 代理, 经销商]
      description: 渠道 / The sales channel, which is online, offline or resellers. Leave it out for all.
    product_line:
      type: string
      maxLength: 100
      pattern: '^[^\x00-\x1f\ufffe\uffff]+$'
      description: 产品线 / The product line, as the database spells it. Leave it out for all.
examples:
  - "{region}{period}的销售趋势"
  - "查一下{channel}渠道{period}的销售额"
  - "{period}卖了多少"
  - "{period}{product_line}产品线的销售情况怎么样"
  - "{region}{period}有多少订单"
  - "{period}的业绩环比同比增长了多少"
  - "show the sales trend in {region} for {period}"
  - "how were {channel} sales {period}"
  - "how much did we sell {period}"
  - "what were the sales of the {product_line} product line {period}"
  - "how many orders did we get in {region} {period}"
  - "{region} sales {period}"
  - "{period}的营业额和营收是多少"
  - "{period}{region}的订单量和销量"
  - "{period}的销售总额、收入和订单数量"
  - "{period}卖得好不好，生意怎么样"
  - "{period}哪天卖得最好"
  - "what was our revenue {period}"
  - "what was the turnover and growth {period}"
  - "how did {region} perform {period}"
  - "what was the best day for sales {period}"
  - "{period}一共卖了多少单"
  - "{period}{channel}的销售数据"
  - "how much did we make {period}"
  - "{channel} revenue for {period}"
  - "how is business {period}"
  - "{period}[手机](product_line)产品线的销售额"
  - "[电脑](product_line)产品线{period}的销量"
  - "[家电](product_line)产品线卖得怎么样"
  - "[配件](product_line)产品线的销售趋势"
  - "{period}卖了几单"
  - "{period}销售额涨了还是跌了，是上升还是下降"
  - "give me a breakdown of sales {period}"
  - "did sales grow, rise, fall or drop {period}"
  - "how was our sales performance and volume {period}"
  - "{period}的成交额和销售金额"
reply: {zh: "{summary.zh}", en: "{summary.en}"}
