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
  - 帮我算一下{expression}
  - "{expression}等于多少"
  - "{expression}等于几"
  - 算算{expression}是多少
  - calculate [0.1 + 0.2](expression)
  - work out {expression}
  - compute {expression}
  - evaluate {expression}
  - do a sum
# A request of digits and signs has no word to be found by. This is no date or phone number, has a number, and is
# made of a lead ("what is"), an expression with an operator in it, and a tail (等于多少).
patterns:
  - >-
    (?ix)^(?!.*(?:\d{4}[-/]\d\d?[-/]\d|\d/\d\d?/\d{4}|\d{3}-\d{3,4}-\d{4})) (?=.*(?:\d|[零一二两三四五六七八九十]|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|twelve)))
    (?:(?:hey|hi|ok|okay|so|and|now|then|please|quick(?:ly|\ question|\ math)?|(?:can|could)\ you|tell\ me|(?:I\ (?:need|want)\ to|do\ you)\ know|what\ do\ (?:you|I)\ get\ if\ (?:you|I)
    |help\ me|what(?:['’]?s|\ is|\ about|\ does)?
    |how\ (?:much\ is|about)|calc(?:ulate)?|compute|work\ out|evaluate|solve|find)\b[\ ,:]*
    |(?:请问?|麻烦你?|帮我|帮忙|给我|你好|那么?|再|顺便|计算|算算?|求|(?<=算)一?下)[\ ,，:：]*)*+
    (?=.*(?:[\d)）]\ *[-+*/×÷^xX＋－＊／]\ *[-\d(（.]|[%％!√²³加减乘除方根倍半折]|分之|阶乘|[a-z]\d*\(|\b(?:plus|minus|times|over|mod|half|double|twice|sum|product|add|subtract|root|sqrt|power|factorial|per\ ?cent|squared|cubed|multipl\w+|divided?)\b))
    (?P<expression>(?>[-+*/×÷^%!√²³°π.,()\d\ （）＋－＊／％零〇一二两三四五六七八九十百千万亿点负的半倍打折再]|加上?|减去?|乘以?|除以|分之|次[方幂]|(?:算术)?平方根?|立方根?|根号下?|开平?方|开|阶乘
    |(?<![a-z])(?:x|e|pi|plus|minus|times|over|mod|half|sum|product|add|subtract|multiply|multiplied|divided?|by|and|from|off?|tip\ on|to|the|raised|power|square|cube|double|twice|root|squared|cubed
    |factorial|per\ ?cent|st|nd|rd|th|sqrt|abs|round|floor|ceil|min|max|pow|exp|ln|log|a?sin|a?cos|a?tan|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve
    |[a-z]{3,5}teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion)(?![a-z]))+?)(?<![\ ,.的])
    (?:[\ ,，=＝?？。.呢啊呀]|的?结果|等于|[是得]|多少|几|钱|谢谢|\b(?:is|dollars|yuan|equals?|what|please|thanks)\b)*+$
reply: "{expression} = {result}"
