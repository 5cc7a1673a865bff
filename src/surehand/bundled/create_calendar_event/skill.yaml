name: create_calendar_event
description: Add an event to the calendar. 在日历里添加日程。
version: 1.0.0
effect: write
timeout: 60
retry: {on: [unavailable], attempts: 3} # The handler says unavailable only when nothing was created.
targets: [] # It invites nobody, and only adds to the user's own calendar.
tags: [calendar]
use_when: The user wants a meeting or an appointment put in their calendar. 安排会议，新建日程。
avoid_when: Emailing a reminder, or listing, moving or deleting events. 发邮件提醒，查看、修改或删除。
parameters:
  type: object
  properties:
    title:
      type: string
      title: 标题 title
      description: What the event is called.
      minLength: 1
      maxLength: 200
      x-names: [summary, name, 主题]
    start:
      type: string
      format: date-time
      title: 开始时间 start
      description: When it starts, in ISO 8601 or in the user's words. It is in the user's zone unless it names another.
      x-prefer: future
      x-names: [start_time]
    end:
      type: string
      format: date-time
      title: 结束时间 end
      description: When it ends, with its date. Give this or duration; with neither, it lasts an hour.
      x-prefer: future
      x-names: [end_time]
    duration:
      type: string
      format: duration
      title: 时长 duration
      description: How long it lasts, such as PT90M.
    location:
      type: string
      title: 地点 location
      description: Where it takes place.
      maxLength: 500
    description:
      type: string
      title: 备注 notes
      description: Notes to keep with it.
      maxLength: 10000
  required: [title, start]
examples:
  - "在日历里添加[明天下午3点](start)的[项目评审](title)"
  - "帮我安排{start}的[周会](title)，时长[半小时](duration)"
  - "新建日程{title}，时间是{start}，地点是[三楼会议室](location)"
  - "把{start}的{title}加到日历"
  - "在日历上加个[会议](title)，{start}到{end}"
  - "往日历里加一个{title}"
  - "{start}安排一个{title}"
  - "在日历里记一下{start}{title}"
  - "创建一个{start}的日程，标题是{title}"
  - "添加日程：{title}"
  - "加个日程：{title}"
  - "帮我约{start}的{title}"
  - "创建一个日程"
  - "add [dentist](title) to my calendar [tomorrow at 3pm](start)"
  - "put {title} in my calendar on {start} for [90 minutes](duration)"
  - "put {title} on my calendar"
  - "create an event called {title} from {start} to {end}"
  - "add an event titled {title} {start} at {location}"
  - "schedule a meeting called {title} {start} in [Room 4](location)"
  - "schedule a {title} {start}"
  - "schedule {title} for {start}"
  - "set up a {title} {start}"
  - "book a meeting {start}"
  - "create a calendar event"
  - "add {title} to the calendar"
  - "{start}{title}记到日历上"
  - "{start}{title}添加到日历"
  - "put {title} on the calendar"
  - "new event: {title} {start}"
  - "建个日程：{start}{title}"
  - "block {duration} {start} for {title}"
  - "book a {title} {start}"
  - "put {title} in the calendar for {start}"
  - "{start}有个{title}，记一下日程"
  - "把{start}的{title}加进日历"
# 会议 is a word of this skill, and would cut the name of a room in two.
patterns: ['^(?!.*(?:邮件|提醒|搜|总结|概括|专家|取消))(?=.*(?:安排|日程|日历)).*在(?P<location>[^，,。在]{0,8}会议室)']
reply:
  zh: 已创建日程“{title}”：{start} 至 {end}，保存在 {saved_to}。
  en: '"{title}" is set for {start} to {end}, and saved to {saved_to}.'
