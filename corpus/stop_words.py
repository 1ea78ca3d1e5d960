"""Words that say nothing about a question's subject.

A grade is a share of the question's terms, so one stray "please" or "possible" can turn a pass into a refusal.
That is why the list goes beyond grammar, to the words with which people frame a request.
"""

_GRAMMAR = """
    a an the this that these those some any each every all both either neither no none other another such same own
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself she her hers
    herself it its itself they them their theirs themselves one ones someone anyone everyone somebody anybody
    something anything everything nothing
    what which who whom whose when where why how whatever whenever whether
    am is are was were be been being do does did doing done have has had having
    can cannot could may might must shall should will would ought
    about above across after against along among around as at before behind below between by down during for from in
    inside into of off on onto out over per since through to toward towards under until up upon via with within without
    and but or nor so yet if then than because although though while unless not
    again already also always ever else even here there just more most much many now once only quite rather still too
    very
"""

_CONTRACTIONS_WITHOUT_APOSTROPHES = """
    arent cant couldnt didnt doesnt dont hasnt havent hows im isnt ive shouldnt thats theres wasnt whats wheres wont
    wouldnt
"""

_FRAMING = """
    hello hey hi please thank thanks ok okay
    ask describe explain find help know let like look looking say says see show showing shows tell understand wonder
    wondering
    able get gets getting give go goes going got happen happens keep keeps make makes mean means need needed needs
    possible seem seems supposed tried tries try trying use used uses using want wanted wants
    came cause causes come comes coming put puts putting take taken takes taking took
    kind sort thing things way ways actually completely exactly really simply
"""

STOP_WORDS = frozenset(f"{_GRAMMAR} {_CONTRACTIONS_WITHOUT_APOSTROPHES} {_FRAMING}".split())

_CHINESE_AND_JAPANESE = """
    为什么 為什麼 怎么样 怎麼樣 什么时候 什么 什麼 怎么 怎麼 怎样 怎樣 如何 多少 多久 哪里 哪裡 哪些 哪个 请问 請問
    可以 是否 需要 应该 應該 我们 我們 方法 的 是 了 吗 嗎 呢 我 你 几 幾 何
"""

UNSPACED_STOP_WORDS = tuple(sorted(_CHINESE_AND_JAPANESE.split(), key=len, reverse=True))
"""Longest first, since they are found inside unbroken text."""
