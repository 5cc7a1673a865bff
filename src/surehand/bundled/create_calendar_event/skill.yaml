name: create_calendar_event
description: Add an event to the calendar. 在日历里添加日程。
version: 1.0.0
effect: write
timeout: 60
retry: {on: [unavailable], attempts: 3} # The handler says unavailable only when nothing was created.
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
      x-names: [summary, name]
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
  - 在日历里添加[明天下午3点](start)的[项目评审](title)
  - 帮我安排{start}的[周会](title)，时长[半小时](duration)
  - 新建日程[客户拜访](title)，时间是{start}，地点在[三楼会议室](location)
  - 把{start}的[面试](title)加到日历
  - 在日历上加个[培训](title)，{start}到{end}
  - 往日历里加一个[聚餐](title)
  - 创建一个日程
  - add [dentist](title) to my calendar [tomorrow at 3pm](start)
  - put [team lunch](title) in my calendar on {start} for [90 minutes](duration)
  - create an event called [design review](title) from {start} to {end}
  - schedule a meeting called [kickoff](title) {start} in [Room 4](location)
  - create a calendar event
reply:
  zh: 已创建日程“{title}”：{start} 至 {end}，保存在 {saved_to}。
  en: '"{title}" is set for {start} to {end}, and saved to {saved_to}.'
