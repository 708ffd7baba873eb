"""What the wording of a memory gives away, as bits. The patterns know English only.

The bits are stored. One never changes its meaning, and a new one needs the entries marked stale.
"""

import re

ASKS = 1
TELLS_TIME = 2
NAMES_SOMETHING = 4
COUNTS = 8
FIRST_PERSON = 16
# An order that is meant to last: "Always ...", "From now on ...".
RULE = 32
# A rule, a shorter order, or a liking or a limit of someone's.
STANDING = 64
ANNOUNCES_CHANGE = 128

# People say what they want first. Further down, such words belong to what they have pasted.
OPENING_CHARS = 400
SHORT_CHARS = 300
# The subject of a verb stands at most this far before it.
SUBJECT_CHARS = 30

SENTENCE_START = r"(?:^|[.!?;:]\s++|\n[^\S\n]*+)(?:[-*] )?(?:please,? )?"
_NOT = r"(?: not|n['’]?t| never)"


def _pattern(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.IGNORECASE)


_ASKS = re.compile(r"\?(?![\w=])|？")
_ANYWHERE = {
    ASKS: _ASKS,
    TELLS_TIME: _pattern(
        r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|(?:19|20)\d\d|\d\d?:\d\d"
        r"|(?:mon|tues|wednes|thurs|fri|satur|sun)days?|(?:day|week|month|year)s"
        r"|january|february|march|april|june|july|august|september|october|november|december"
        r"|(?:last|next|this|past) (?:week|weekend|month|year|night|spring|summer|autumn|fall"
        r"|winter|mon|tues?|wed|thu|fri|sat|sun)|(?:in|of|\d) may)\b"
    ),
    NAMES_SOMETHING: re.compile(r"\b[a-z]+ [\"'“]?[A-Z][a-z]"),
    COUNTS: _pattern(r"\d|\b(?:once|twice|two|three|four|five|six|seven|eight|nine|ten|twelve)\b"),
}
_FROM_NOW_ON = _pattern(
    r"\b(?:from now on|going forward|when(?:ever)? (?:i ask|you (?:write|answer|reply|suggest)))"
)
_RULE = _pattern(
    rf"{SENTENCE_START}(?:always|never)\b"
    r"(?! (?:give up|been|thought|mind|good|great|nice|here|happy|an?|so|there)\b)",
    _FROM_NOW_ON.pattern,
)
_IMPERATIVE = _pattern(
    rf"{SENTENCE_START}(?:don['’]?t|do not|avoid|make sure|remember to|keep|only|no more|stop|use"
    r"|stick to|call me|(?:answer|reply|respond|write) in|be (?:brief|concise|direct))\b"
    r"(?! (?:up|it up|going|at it|give up|worry|forget|hesitate|me posted)\b)"
)
_ORDER = _pattern(
    _IMPERATIVE.pattern,
    r"\bmust\b(?! (?:have|feel|be (?:so|really|such))\b)",
    rf"\bshould(?:{_NOT}| always)\b",
    r"\b(?:(?:want|like|need) you to|ha(?:s|ve) to be|not allowed|only, please)\b",
)
_LIKING = _pattern(
    r"\b(?:prefer(?:s|red|ences?|ably)?|(?:['’]d|would) rather|favou?rite|dislikes?|hates?"
    r"|detests?|loathes?|despises?|allerg\w+|intoleran\w+|vegan|vegetarian|avers(?:e|ion)|avoids?"
    r"|refuses?|insists?|likes|loves|enjoys|(?:afraid|scared) of|phobia)\b",
    r"\bcan(?:['’]?t|not) (?:stand|eat|have|afford|tolerate|bear)\b",
    rf"\b(?:do(?:es)?{_NOT}|never|won['’]t) (?:like|want|eat|drink|enjoy|use|drive|fly)s?\b",
    r"\bnot (?:a (?:big )?fan|interested|keen|into)\b",
    r"\b(?:i|we|user) (?:really |strongly )?(?:like|love|enjoy|only|always|never)\b",
)
# A liking for what was just said is no preference.
_APPROVAL = _pattern(r"\b(?:like|love|prefer)[sd]? (?:that|this|it|how|the (?:idea|sound))\b")
CHANGE = _pattern(
    r"\b(?:now|no longer|any ?more|instead|new|(?:switch|chang|mov|migrat|replac|renam|reschedul"
    r"|postpon|delay|extend|increas|decreas|reduc|rais|lower|shorten|upgrad|downgrad|updat|bump"
    r"|revis|swapp|dropp|ditch|relocat|stopp|cancell?|correct|retir|resign)(?:ed|ing)"
    r"|pushed (?:back|to)|these days"
    r"|(?:gone|went) (?:up|down)|t(?:aken|ook) over|gave up|given up|quit|brought forward)\b"
)
# An order with one of these words is for the task in hand.
_FOR_NOW = _pattern(
    r"\b(?:for (?:now|the (?:moment|time being|rest of|next))|right now|just (?:this )?once"
    r"|today|tonight|temporarily|until|th(?:is|ese) (?:\w+ )?(?:session|chat|conversation|thread"
    r"|task|time|one|run|turn|step|change|edit|fix|pr|pull request|commit|branch|ticket"
    r"|morning|afternoon|evening|week|sprint)s?)\b|\bnever ?mind\b"
)
# What follows one of these is pasted: code, or a text to work on.
_PASTED = _pattern(
    r"```|(?:^|:|\n)[ \t]{0,9}>",
    r"\b(?:translate|summari[sz]e|proofread|rewrite|rephrase|review|following|this|below|says?"
    r"|said|wrote|reads)\b(?<!remember this)[^.!?:\n]{0,40}:\s",
)
_QUOTED = re.compile(r'"[^"\n]{20,}"|“[^“”]{20,}”|«[^«»]{20,}»')
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y)\b")
_ONESELF = _pattern(r"\b(?:i|my|we|our)\b")


def of(content: str) -> int:
    opening = content[:OPENING_CHARS].partition("```")[0]
    found = sum(bit for bit, pattern in _ANYWHERE.items() if pattern.search(content))
    lasting = _lasting_words(content)
    is_rule = bool(_RULE.search(lasting))
    is_order = len(content) < SHORT_CHARS and _ORDER.search(lasting)
    return (
        found
        | FIRST_PERSON * bool(_FIRST_PERSON.search(opening))
        | RULE * is_rule
        | STANDING * bool(is_rule or is_order or _LIKING.search(lasting))
        | ANNOUNCES_CHANGE * bool(CHANGE.search(opening))
    )


def asks(content: str) -> bool:
    return bool(_ASKS.search(content))


def speaks_of_oneself(text: str) -> bool:
    return bool(_ONESELF.search(text))


def holds_for_good(turn: str) -> bool:
    """Whether a turn of a conversation states a rule or a preference that outlasts it.

    A plain order, such as "Don't touch the docs", belongs to its task. So does an "always" or a
    "never" among the other instructions of a long brief.
    """
    lasting = _lasting_words(turn)
    if _FROM_NOW_ON.search(lasting):
        return True
    return len(turn) < SHORT_CHARS and bool(is_liking(lasting, own=True) or _RULE.search(lasting))


def is_liking(text: str, *, own: bool) -> bool:
    """Whether it briefly tells what someone, or with `own` the speaker, likes or can't have."""
    if len(text) >= SHORT_CHARS:
        return False
    text = _APPROVAL.sub("", text)
    leading_up = (text[max(m.start() - SUBJECT_CHARS, 0) : m.end()] for m in _LIKING.finditer(text))
    return any(not own or speaks_of_oneself(words) for words in leading_up)


def is_passing_order(turn: str) -> bool:
    """Whether a turn gives or quotes an order that doesn't hold for good."""
    opening = turn[:OPENING_CHARS].replace(">", "\n").replace('"', "\n")
    return bool(_RULE.search(opening) or _ORDER.search(opening)) and not holds_for_good(turn)


def is_for_now(turn: str) -> bool:
    """Whether a turn is an order that names its own end, as in "never lint in this session"."""
    if len(turn) >= SHORT_CHARS or not _FOR_NOW.search(turn):
        return False
    return bool(_RULE.match(turn) or _IMPERATIVE.match(turn)) and not holds_for_good(turn)


def _lasting_words(content: str) -> str:
    """The opening, without what it quotes and without the sentences that hold only for now."""
    own = _QUOTED.sub(" ", _PASTED.split(content[:OPENING_CHARS], maxsplit=1)[0])
    if not _FOR_NOW.search(own):
        return own
    return "\n".join(each for each in _SENTENCE_END.split(own) if not _FOR_NOW.search(each))
