name: get_current_time
description: Tell the current time and date. 查看现在的时间和日期。
version: 1.0.0
effect: read
timeout: 5
tags: [time]
use_when: The user asks what time, date or day it is now, here or elsewhere. 问现在几点、今天几号、星期几。
avoid_when: The weather, reminders or meetings. 天气、提醒、会议。
parameters:
  type: object
  properties:
    timezone:
      type: string
      title: 时区 time zone
      description: An IANA name such as Asia/Shanghai, a large city, or an offset such as UTC+8. Leave it out for the user's own zone.
      maxLength: 64
      x-names: [tz, zone, city]
examples:
  - 现在几点了
  - 现在是几点钟
  - 今天几号
  - 今天星期几
  - "[纽约](timezone)现在几点"
  - 现在[东京](timezone)是什么时间
  - 今天是几月几日，周几
  - 今天的日期
  - "{timezone}时间几点"
  - what time is it
  - "what is the local time in {timezone}"
  - what's today's date
  - what is the date today
  - what day of the week is it
  - what time is it in [London](timezone)
  - "[Paris](timezone) time now"
  - current time in [Asia/Tokyo](timezone)
  - "今天礼拜几"
  - "{timezone}时间现在是多少"
  - "现在是什么时候"
  - "现在{timezone}时间是多少"
  - "what year is it"
  - "今天多少号"
  - "which day is it"
  - "what day is it"
  - "what month is it"
  - "what's the day today"
reply:
  zh: 现在是 {date} {weekday_zh} {time}（{timezone}）。
  en: It is {time} on {weekday}, {date} ({timezone}).
