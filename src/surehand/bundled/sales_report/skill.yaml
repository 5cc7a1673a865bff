name: sales_report
version: 1.0.0
description: >-
  生成销售报告 / Write a sales report to files.
  Makes a page with a chart and an Excel workbook, and gives their paths. To answer a question about sales with no file,
  use sales_trend_query. If the result says sample, tell the user that the data is made up.
effect: write # Each call leaves new files.
timeout: 45
targets: []
tags: [sales]
use_when:
  - 用户要生成、导出或下载销售报告、报表、图表或表格。
  - The user wants a sales report, chart, spreadsheet or Excel file to keep or to pass on.
avoid_when:
  - 只是问卖了多少、增长多少、情况怎么样。
  - Just asking how much was sold, or how many orders came.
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
  - "生成{region}{period}的销售报告"
  - "导出{channel}渠道{period}的销售报表"
  - "把{period}的数据导出成Excel表格"
  - "做一份{period}{product_line}产品线的报告"
  - "画一张{region}{period}的销售图表"
  - "create a sales report for {region} for {period}"
  - "export the {channel} figures for {period} to Excel"
  - "make a report on the {product_line} product line for {period}"
  - "I need a spreadsheet for {period}"
  - "draw a revenue chart for {region}"
  - "给我出一份{period}的销售报告"
  - "generate a report for {period}"
  - "download the sales report"
  - "put {period} in a spreadsheet"
  - "把它导出来"
  - "做成图表"
  - "{period}[手机](product_line)产品线的报告"
  - "[电脑](product_line)产品线的报表"
  - "导出[家电](product_line)产品线的数据"
  - "[配件](product_line)产品线的销售报告"
  - "出个报告"
  - "make that a report"
  - "turn our figures into a report"
reply:
  zh: "{summary.zh}\n报告：{report}\n表格：{workbook}"
  en: "{summary.en}\nReport: {report}\nWorkbook: {workbook}"
