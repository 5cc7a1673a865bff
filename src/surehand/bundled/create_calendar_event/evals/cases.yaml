now: 2027-01-04T10:00:00+08:00
timezone: Asia/Shanghai
cases:
  - conversation: [在日历里添加后天上午10点的预算会, 是]
    expect: {arguments: {title: 预算会, start: "2027-01-06T10:00:00+08:00"}}
  - conversation: [帮我创建一个日程, 体检, 明天上午8点, 是]
    expect: {arguments: {title: 体检, start: "2027-01-05T08:00:00+08:00"}}
  - conversation: [add yoga to my calendar tomorrow at 6pm, "yes"]
    expect: {arguments: {title: yoga, start: "2027-01-05T18:00:00+08:00"}}
  - request: add lunch with Bob to my calendar tomorrow at noon
    expect: {arguments: {title: lunch with Bob}}
  - conversation: [明天上午9点提醒李四参加预算会, 是]
    expect: {skill: schedule_reminder_email}
  - request: what day is it today
    expect: {skill: get_current_time}
