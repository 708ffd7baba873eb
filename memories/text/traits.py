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
_RULE = _pattern(
    rf"{SENTENCE_START}(?:always|never)\b"
    r"(?! (?:give up|been|thought|mind|good|great|nice|here|happy|an?|so|there)\b)",
    r"\b(?:from now on|going forward|when(?:ever)? (?:i ask|you (?:write|answer|reply|suggest)))",
)
_ORDER = _pattern(
    rf"{SENTENCE_START}(?:don['’]?t|do not|avoid|make sure|remember to|keep|only|no more|stop|use"
    r"|stick to|call me|(?:answer|reply|respond|write) in|be (?:brief|concise|direct))\b"
    r"(?! (?:up|it up|going|at it|give up|worry|forget|hesitate|me posted)\b)",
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
CHANGE = _pattern(
    r"\b(?:now|no longer|any ?more|instead|new|(?:switch|chang|mov|migrat|replac|renam|reschedul"
    r"|postpon|delay|extend|increas|decreas|reduc|rais|lower|shorten|upgrad|downgrad|updat|bump"
    r"|revis|swapp|dropp|ditch|relocat|stopp|cancell?|correct|retir|resign)(?:ed|ing)"
    r"|pushed (?:back|to)|these days"
    r"|(?:gone|went) (?:up|down)|t(?:aken|ook) over|gave up|given up|quit|brought forward)\b"
)
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y)\b")


def of(content: str) -> int:
    opening = content[:OPENING_CHARS].partition("```")[0]
    found = sum(bit for bit, pattern in _ANYWHERE.items() if pattern.search(content))
    is_rule = bool(_RULE.search(opening))
    is_order = len(content) < SHORT_CHARS and _ORDER.search(opening)
    return (
        found
        | FIRST_PERSON * bool(_FIRST_PERSON.search(opening))
        | RULE * is_rule
        | STANDING * bool(is_rule or is_order or _LIKING.search(opening))
        | ANNOUNCES_CHANGE * bool(CHANGE.search(opening))
    )


def asks(content: str) -> bool:
    return bool(_ASKS.search(content))
