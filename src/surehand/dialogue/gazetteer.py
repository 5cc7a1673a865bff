"""Well-known names of people and of places.

No space shows where a Chinese name ends, as in 提醒李四交周报. Nor does any wording tell "what about Leeds?" from
"what about lunch?".
"""

import re
from functools import cache
from zoneinfo import available_timezones

from surehand.dialogue.tokens import HAN, fold

_SURNAME = (
    "(?:欧阳|司马|诸葛|[王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶程苏魏吕丁任沈"
    "姚卢姜崔钟谭陆汪范金石廖贾夏韦傅方白邹孟熊秦邱江尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵万钱严武戴莫孔汤])"
)
_TITLE = "经理|老师|主任|总监|医生|先生|女士|律师|会计|[总工姐哥]"
_NOT_GIVEN = (
    "明[天早晚年]|[交开去来把给发回写做看吃带买打取拿还要说记别不参提准按及早下上今后周在到的和跟与查签付报订接送续更完确处整"
    "联审寄缴喝跑们货会项合邮我你他她这那请已检关注填出起休喂收]"
)
_PERSON = (
    rf"(?:[小老阿]{_SURNAME}|[张李王赵][三四五六]|{_SURNAME}(?:{_TITLE}|[{HAN}](?:(?!{_NOT_GIVEN})[{HAN}])?)"
    r"|小[明红丽华强芳]|老[板婆公师]|妈妈|爸爸|大家)"
)
PEOPLE = re.compile(rf"{_PERSON}(?:[和跟与、]{_PERSON})*")

_PLACES = """
北京 上海 天津 重庆 香港 澳门 河北 山西 辽宁 吉林 黑龙江 江苏 浙江 安徽 福建 江西 山东 河南 湖北 湖南 广东 海南 四川
贵州 云南 陕西 甘肃 青海 台湾 内蒙古 广西 西藏 宁夏 新疆 石家庄 唐山 秦皇岛 邯郸 邢台 保定 张家口 承德 沧州 廊坊 衡水
雄安 太原 大同 阳泉 长治 晋城 晋中 运城 临汾 吕梁 呼和浩特 包头 赤峰 通辽 鄂尔多斯 呼伦贝尔 沈阳 大连 鞍山 抚顺 本溪
丹东 营口 辽阳 盘锦 铁岭 朝阳 葫芦岛 长春 四平 通化 延吉 哈尔滨 齐齐哈尔 大庆 伊春 佳木斯 牡丹江 漠河 南京 无锡 苏州
南通 连云港 淮安 盐城 镇江 宿迁 昆山 常熟 江阴 宁波 嘉兴 绍兴 金华 舟山 丽水 义乌 合肥 芜湖 蚌埠 淮南 马鞍山 安庆 黄山
阜阳 六安 厦门 莆田 三明 南平 龙岩 宁德 南昌 景德镇 九江 吉安 宜春 上饶 济南 青岛 淄博 枣庄 东营 烟台 潍坊 济宁 泰安
威海 日照 临沂 聊城 菏泽 开封 洛阳 平顶山 安阳 新乡 焦作 许昌 南阳 商丘 信阳 周口 驻马店 武汉 黄石 十堰 宜昌 襄阳 孝感
黄冈 恩施 长沙 株洲 湘潭 衡阳 邵阳 岳阳 常德 张家界 益阳 怀化 深圳 珠海 汕头 佛山 韶关 江门 湛江 茂名 肇庆 汕尾 河源
阳江 清远 东莞 中山 揭阳 南宁 桂林 北海 玉林 百色 海口 三亚 成都 自贡 攀枝花 德阳 绵阳 广元 遂宁 内江 乐山 南充 眉山
宜宾 雅安 西昌 贵阳 遵义 安顺 毕节 昆明 曲靖 玉溪 丽江 普洱 大理 西双版纳 香格里拉 拉萨 日喀则 林芝 西安 宝鸡 咸阳
渭南 延安 汉中 榆林 天水 张掖 酒泉 敦煌 嘉峪关 西宁 银川 乌鲁木齐 克拉玛依 吐鲁番 哈密 喀什 伊犁 台北 高雄 台中 台南
浦东 海淀 南山 东京 大阪 京都 首尔 新加坡 曼谷 吉隆坡 河内 雅加达 马尼拉 新德里 孟买 迪拜 伦敦 巴黎 柏林 罗马 米兰
马德里 巴塞罗那 莫斯科 阿姆斯特丹 维也纳 苏黎世 慕尼黑 法兰克福 伊斯坦布尔 开罗 纽约 华盛顿 波士顿 芝加哥 洛杉矶
旧金山 西雅图 多伦多 温哥华 圣保罗 悉尼 墨尔本 奥克兰 中国 日本 韩国 泰国 印度 英国 法国 德国 意大利 美国 加拿大
澳大利亚
"""
_PLACE = rf"(?:{'|'.join(sorted(_PLACES.split(), key=len, reverse=True))}|[{HAN}]州)[省市区县]?"
PLACES = re.compile(rf"{_PLACE}(?:[和跟与、]?{_PLACE})*(?:[{HAN}]{{1,3}}[市区县镇])?")
"""A well-known place, with any others that are listed with it or lie in it."""

# These add to the places that name a time zone.
_IN_ENGLISH = """
Aberdeen Abu-Dhabi Alexandria Albuquerque Ankara Antwerp Atlanta Austin Bali Baltimore Bangalore Barcelona Basel Bath
Beijing Bergen Bern Birmingham Bologna Bordeaux Boston Brighton Bristol Busan Calgary Cambridge Cancun Cape-Town Cardiff
Changsha Charlotte Chengdu Chennai Cincinnati Cleveland Cologne Cork Dalian Dallas DC Delhi Doha Edinburgh Florence
Frankfurt Geneva Glasgow Guangzhou Hamburg Hangzhou Hanoi Houston Hyderabad Ibiza Jacksonville Kansas-City Krakow
Kunming Kyoto LA Las-Vegas Leeds Lhasa Liverpool Lyon Manchester Marrakech Marseille Memphis Miami Milan Milwaukee
Minneapolis Mumbai Munich Nanjing Naples Nashville New-Delhi New-Orleans New-York-City Newcastle Nice Nottingham NYC
Oakland Orlando Osaka Ottawa Oxford Philadelphia Phuket Pittsburgh Portland Porto Pune Qingdao Quebec Raleigh Rio
Rio-de-Janeiro Rotterdam Sacramento Salt-Lake-City Salzburg San-Antonio San-Diego San-Francisco San-Jose Sanya Sapporo
Seattle Seville SF Sheffield Shenzhen Springfield St-Louis St-Petersburg Stuttgart Suzhou Tampa Tel-Aviv Tianjin
Toulouse Turin Valencia Vegas Venice Washington Washington-DC Wellington Wuhan Xiamen Xi'an Xian York Argentina
Australia Austria Belgium Brazil California Canada China Denmark England Finland Florida France Germany Greece India
Indonesia Ireland Italy Kenya Korea Malaysia Mexico Netherlands New-Zealand Nigeria Norway Russia Scotland Spain Sweden
Switzerland Taiwan Texas Thailand UK US USA Vietnam
"""


def is_place(name: str) -> bool:
    """Whether it is a well-known place or a time zone. Of "Paris, Texas", the first part counts."""
    return PLACES.fullmatch(name) is not None or _letters(name.partition(",")[0]) in _english_places()


@cache
def _english_places() -> set[str]:
    zones = available_timezones()
    cities = [zone.rpartition("/")[2] for zone in zones]
    return {_letters(name) for name in (*zones, *cities, *_IN_ENGLISH.split())}


def _letters(name: str) -> str:
    return re.sub(r"[\W\d_]", "", fold(name))
