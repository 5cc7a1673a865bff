name: schedule_reminder_email
description: |
  Schedule a reminder email to a contact. 定时给联系人发提醒邮件。
  It gives a job, which job_status lists and cancel_job cancels.
version: 1.0.0
effect: write
timeout: 30
requires: [send_email]
targets: [recipient_email]
tags: [mail]
use_when: The user wants someone reminded, or mailed, at a later time. 到时间提醒某人，定时发送。
avoid_when: Sending right away, or adding to the calendar. 马上、立即发送，添加日历日程。
parameters:
  type: object
  properties:
    recipient_email:
      type: string
      title: 收件人 recipient
      description: One person in the contact list, by name (张三) or by address. Never make up an address.
      minLength: 1
      maxLength: 320
      x-names: [to, recipient, email]
    subject:
      type: string
      title: 主题 subject
      description: The subject, on one line.
      default: 提醒通知
      maxLength: 200
      x-names: [标题]
    body:
      type: string
      title: 内容 message
      description: The message, as plain text.
      minLength: 1
      maxLength: 100000
      x-names: [content, text, message, 正文]
    send_at:
      type: string
      format: date-time
      title: 发送时间 time to send it
      description: When to send it, in ISO 8601 or in the user's words (明天上午9点). It must be in the future.
      x-prefer: future
      x-names: [at, time, when]
  required: [recipient_email, body, send_at]
examples:
  - "{send_at}提醒[张三](recipient_email)[交周报](body)"
  - "[明天上午9点](send_at)发邮件提醒{recipient_email}{body}"
  - "提醒{recipient_email}[两小时后](send_at){body}"
  - "[明天下午3点](send_at)给{recipient_email}发邮件说{body}"
  - "{send_at}给{recipient_email}发一封提醒邮件，内容是{body}"
  - "{send_at}提醒我{body}"
  - "设置一封定时提醒邮件"
  - "remind [Ann](recipient_email) to [send the invoice](body) [tomorrow at 9am](send_at)"
  - "remind {recipient_email} [in 2 hours](send_at) that {body}"
  - "remind {recipient_email} about {body} {send_at}"
  - "remind me to {body} {send_at}"
  - "email {recipient_email} [tomorrow at 3pm](send_at) saying {body}"
  - "schedule an email to {recipient_email} for {send_at} saying {body}"
  - "send {recipient_email} a reminder {send_at} to {body}"
  - "set up a reminder email"
  - "set a reminder for {recipient_email} {send_at} to {body}"
  - "set a reminder for {recipient_email} {send_at}: {body}"
  - "send a reminder to {recipient_email} {send_at} about {body}"
  - "{send_at}给{recipient_email}发个提醒，{body}"
reply:
  zh: 已安排在 {send_at} 给 {recipient_email} 发提醒（任务 {job_id}）。{warning}
  en: The reminder to {recipient_email} is set for {send_at} (job {job_id}). {warning}
