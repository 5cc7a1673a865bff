name: send_email
description: Send an email to a contact now. 马上给联系人发一封邮件。
version: 1.0.0
effect: write
timeout: 120
retry: {on: [unavailable], attempts: 3} # The handler says unavailable only when nothing was sent.
tags: [mail]
use_when: The user wants a message mailed right away. 立即发送邮件。
avoid_when: Reminding someone later or tomorrow, or reading the inbox. 定时、明天、稍后提醒，查看收件箱。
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
    body:
      type: string
      title: 内容 message
      description: The message, as plain text.
      minLength: 1
      maxLength: 100000
      x-names: [content, text, message, 正文]
  required: [recipient_email, body]
examples:
  - 给[张三](recipient_email)发邮件说[合同已经寄出](body)
  - 发一封邮件给[李四](recipient_email)，主题是[周报](subject)，内容是[进度正常](body)
  - 写邮件告诉[王经理](recipient_email)[样品到了](body)
  - 发邮件通知[小刘](recipient_email)[货已发出](body)
  - 马上给[li@example.com](recipient_email)发封邮件
  - 帮我发个邮件
  - email [Ann](recipient_email) saying [the contract is signed](body)
  - send an email to [bob@example.com](recipient_email) with the subject [Invoice](subject) saying [it is paid](body)
  - write an email to [Li Wei](recipient_email) that says [the samples came](body)
  - email [Tom Hill](recipient_email) that [the parcel has arrived](body)
  - send [Carol](recipient_email) an email now
  - send an email
reply:
  zh: 邮件已发给 {recipient_email}。
  en: The email to {recipient_email} has been sent.
