now: 2027-01-04T10:00:00+08:00
timezone: Asia/Shanghai
cases:
  - conversation: [明天上午10点提醒赵六交报销单, 是]
    expect: {arguments: {recipient_email: 赵六, body: 交报销单, send_at: "2027-01-05T10:00:00+08:00"}}
  - conversation: [后天下午两点发邮件提醒张三续签合同, 是]
    expect: {arguments: {recipient_email: 张三, body: 续签合同, send_at: "2027-01-06T14:00:00+08:00"}}
  - conversation: [remind Dan to book the flights tomorrow at 8am, "yes"]
    expect: {arguments: {recipient_email: Dan, body: book the flights, send_at: "2027-01-05T08:00:00+08:00"}}
  - conversation: [email Dan saying the flights are booked, "yes"]
    expect: {skill: send_email}
  - request: 我有哪些定时任务
    expect: {skill: job_status}
