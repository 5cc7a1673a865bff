name: send_email
description: Send an email to a contact now. 马上给联系人发一封邮件。
version: 1.0.0
effect: write
timeout: 120
retry: {on: [unavailable], attempts: 3} # The handler says unavailable only when nothing was sent.
targets: [recipient_email]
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
      x-names: [标题]
    body:
      type: string
      title: 内容 message
      description: The message, as plain text.
      minLength: 1
      maxLength: 100000
      x-names: [content, text, message, 正文]
  required: [recipient_email, body]
examples:
  - "给[张三](recipient_email)发邮件说[合同已经寄出](body)"
  - "给{recipient_email}发一封邮件，主题是{subject}，内容是{body}"
  - "发邮件给{recipient_email}，告诉他{body}"
  - "发邮件给{recipient_email}，告诉她{body}"
  - "发封邮件给{recipient_email}说{body}"
  - "写邮件告诉{recipient_email}{body}"
  - "发邮件通知{recipient_email}{body}"
  - "发邮件跟{recipient_email}说{body}"
  - "给{recipient_email}写封信：{body}"
  - "马上给{recipient_email}发送邮件"
  - "帮我发个邮件"
  - "email [Ann](recipient_email) saying [the contract is signed](body)"
  - "send an email to {recipient_email} with the subject {subject} saying {body}"
  - "email {recipient_email} with subject {subject} and body {body}"
  - "write an email to {recipient_email} that says {body}"
  - "email {recipient_email} that {body}"
  - "mail {recipient_email}: {body}"
  - "email {recipient_email} and tell him {body}"
  - "email {recipient_email} and tell her {body}"
  - "email {recipient_email} to say {body}"
  - "email {recipient_email} to let them know {body}"
  - "send a message to {recipient_email} telling them {body}"
  - "send {recipient_email} an email now"
  - "shoot {recipient_email} a note"
  - "send an email"
  - "email that to {recipient_email}"
  - "email {recipient_email} about {subject}"
  - "发给{recipient_email}"
  - "给{recipient_email}发邮件，主题{subject}，内容{body}"
  - "let {recipient_email} know by email that {body}"
  - "write to {recipient_email}: {body}"
  - "email {recipient_email} and ask {body}"
  - "drop {recipient_email} a line"
  - "给{recipient_email}发一封主题为{subject}的邮件"
reply:
  zh: 邮件已发给 {recipient_email}。
  en: The email to {recipient_email} has been sent.
