name: weather_query
version: 1.0.0
description: 查询城市的天气和预报。Give a city's current weather and its forecast.
effect: read
timeout: 30 # No cache and no retry: QWeather's terms forbid keeping its places and repeating failed requests.
tags: [weather]
use_when:
  - The user asks about the weather, temperature, rain, snow or wind in a place, now or in the coming days.
  - 用户问某地的天气、气温、冷不冷、热不热、会不会下雨下雪、要不要带伞。
avoid_when:
  - The user wants past climate records, air quality or the local time.
  - 用户问历史气候、空气质量或几点了。
examples:
  - "[北京](city)天气怎么样"
  - "[明天](date)[上海](city)会下雨吗"
  - "查一下{city}{date}的天气"
  - "[深圳](city)现在多少度"
  - "{city}{date}冷不冷"
  - "{city}的天气预报"
  - "What's the weather in [London](city)?"
  - "Will it rain in [Paris](city) [tomorrow](date)?"
  - "weather forecast for {city} on {date}"
  - "How hot is it in [New York](city) in [fahrenheit](units)?"
  - "temperature in {city}"
  - "do I need an umbrella in {city} {date}"
  - "how cold is {city} {date}"
  - "{city} weather {date}"
  - "{city}{date}是晴天还是阴天"
  - "{city}{date}有雨吗，风大不大"
  - "{city}{date}最高温度和最低温度是几度"
  - "{city}的湿度"
  - "{city}{date}预计可能下雨吗"
  - "is rain expected or likely in {city}"
  - "is it supposed to snow in {city} {date}"
  - "is it sunny or cloudy in {city}"
  - "is it windy in {city} {date}"
  - "how warm will it be in {city}"
  - "what are the conditions and humidity in {city}"
  - "should I take a jacket or a coat to {city} {date}"
  - "{city}{date}冷吗，热吗"
  - "what's the temp in {city}"
  - "what's the chance of rain in {city} {date}"
  - "how many degrees is it in {city}"
  - "{city}{date}的降雨概率"
  - "{city}{date}天气预报，要带雨伞吗"
  - "should I wear a coat in {city}"
  - "what's the high and the low in {city} {date}"
  - "{city}{date}需要穿外套吗"
reply:
  zh: >-
    {place.label}：现在{current.condition}，{current.temperature}{units.temperature}。{forecast.0.date}
    {forecast.0.condition}，{forecast.0.low} 至 {forecast.0.high}{units.temperature}。{attribution}
  en: >-
    {place.label}: {current.condition}, {current.temperature}{units.temperature} now. {forecast.0.date}:
    {forecast.0.condition}, {forecast.0.low} to {forecast.0.high}{units.temperature}. {attribution}
parameters:
  type: object
  properties:
    city:
      type: string
      title: 城市 city
      description: >-
        In Chinese, pinyin or English. To tell namesakes apart, add the region, as in "Springfield, Illinois". If an
        error lists places, ask the user which is meant.
      minLength: 2
      maxLength: 120
      x-names: [location]
    date:
      type: string
      format: date
      title: 日期 date
      description: The day to forecast. Leave it out for the coming week.
      x-prefer: future
    units:
      type: string
      title: 单位 units
      description: °C and km/h, or °F and mph.
      enum: [metric, imperial]
      default: metric
      x-aliases: {metric: [celsius, 摄氏度, 摄氏, 公制], imperial: [fahrenheit, 华氏度, 华氏, 英制]}
    country_code:
      type: string
      title: 国家代码 country code
      description: Two letters of ISO 3166, such as CN or US, if the user named the country.
      pattern: ^[A-Za-z]{2}$
  required: [city]
  additionalProperties: false
