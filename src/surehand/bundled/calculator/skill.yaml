name: calculator
description: Work out an arithmetic expression. 计算算式的值。
version: 1.0.0
effect: read
timeout: 5
tags: [math]
use_when: The user wants a sum, a percentage, a power or a root worked out. 算一算加减乘除、百分比、乘方、开方。
avoid_when: Solving equations, converting currencies or units. 解方程、汇率或单位换算。
parameters:
  type: object
  properties:
    expression:
      type: string
      title: 算式 expression
      description: >-
        Numbers with + - * / ^ ( ), 15% and 5!, the constants pi and e, and the functions sqrt, abs, round, floor, ceil,
        min, max, mod, pow, factorial, exp, ln, log10, log2, log(x, base), sin, cos, tan, asin, acos, atan, degrees and
        radians. Angles are in radians, unless written as 30°.
      minLength: 1
      maxLength: 1000
      x-names: [expr, formula, 表达式]
  required: [expression]
examples:
  - 计算[12*(3+4)](expression)
  - 帮我算一下[3.5×8](expression)
  - "[100÷7](expression)等于多少"
  - "[25加17](expression)等于几"
  - 算算[2^10](expression)是多少
  - calculate [0.1 + 0.2](expression)
  - how much is [15% * 240](expression)
  - work out [sqrt(144) / 3](expression)
  - compute [19 times 23](expression)
  - what is [7 * 6](expression)
# A request of digits and signs has no word to be found by.
patterns:
  - '^(what is |what''s )[-(]*\d[\d. )]*[-+*/×÷^][-+*/×÷^\d. ()]+\??$'
  - '^[-(]*\d[\d. )]*[+*×÷^][-+*/×÷^\d. ()]+[=?？]*$'
  - '^(?P<expression>负?[\d.零一二两三四五六七八九十百千万亿点]+((加上?|减去?|乘以?|除以)负?[\d.零一二两三四五六七八九十百千万亿点]+)+)((是|等于)(多少|几))?[?？]*$'
reply: "{expression} = {result}"
