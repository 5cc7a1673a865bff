now: 2027-01-04T10:00:00+08:00
timezone: Asia/Shanghai
cases:
  - request: 请问现在几点
    expect: {skill: get_current_time}
  - request: 伦敦现在几点了
    expect: {arguments: {timezone: 伦敦}}
  - request: what time is it in Tokyo
    expect:
      result: {datetime: "2027-01-04T11:00:00+09:00", date: "2027-01-04", time: "11:00:00", weekday: Monday, weekday_zh: 星期一, timezone: Asia/Tokyo}
  - request: what's the date today
    expect: {skill: get_current_time}
  - request: what is 12 * 12
    expect: {skill: calculator}
  - request: 唱首歌吧
    expect: nothing
