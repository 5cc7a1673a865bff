now: 2027-01-04T10:00:00+08:00
timezone: Asia/Shanghai
cases:
  - conversation: [给赵六发邮件说发票开好了, 是]
    expect: {arguments: {recipient_email: 赵六, body: 发票开好了}}
  - conversation: [帮我发一封邮件, 张三, 会议取消了, 是]
    expect: {arguments: {recipient_email: 张三, body: 会议取消了}}
  - conversation: [send an email to dan@example.com saying the build is green, "yes"]
    expect: {arguments: {recipient_email: dan@example.com, body: the build is green}}
  - conversation: [email Dan tomorrow at 8am saying the office is shut, "yes"]
    expect: {skill: schedule_reminder_email}
  - conversation: [给张三发邮件说我辞职了, 不要]
    expect: nothing
