"""Whether a turn of a conversation tells anything. The word lists are English, in the main.

A word that isn't listed counts as informative, so in doubt a turn is kept.
"""

import re

from memories.text import traits
from memories.text.terms import STOP_WORDS, document_terms

# Greetings, thanks, praise, assent, and talk about the talking itself.
CHATTER = frozenset(
    """
    hello hi hey hiya howdy morning afternoon evening bye goodbye later soon take care cheers
    thanks thank thx ty appreciate appreciated welcome please sorry pleasure problem worries
    ok okay k kk yes yeah yep yup nope nah sure alright right well oh ah hmm wow haha lol
    lgtm sgtm agreed agree understood understand noted got get gotcha done continue proceed go
    going goes ahead keep carry ship try retry next let lets look looks looking sound sounds seems
    makes make sense works worked see hear know think thought thinking mean guess suppose feel
    good great nice fine cool awesome perfect excellent fantastic wonderful amazing lovely fun
    interesting fascinating helpful useful glad happy delighted enjoy enjoyed hope best better
    really quite pretty definitely certainly absolutely exactly indeed totally truly actually
    always anytime still much lot lots bit little many one way thing things something anything
    everything nothing else like far now today day time point idea question questions topic
    topics chat chats chatting talk talking conversation discuss discussion discussing explore
    help helped helps helping assist assistance ask asking free reach need needs want ready
    mind back true correct insightful informative sharing share productive rest set hoping
    information explanation wondering curious
    danke merci gracias grazie obrigado спасибо 谢谢 好的 好 继续 ありがとう
    """.split()  # noqa: SIM905
)
_SAYS_NOTHING = CHATTER | STOP_WORDS
EMPTY_TERMS = STOP_WORDS | document_terms(" ".join(CHATTER)).keys()
# A longer turn says something, which spares reading it.
LONGEST_CHARS = 300
# A question or a pleasantry with more informative words than this tells something besides.
FEW_WORDS = 5

_WORD = re.compile(r"\w+")
_CONTRACTION = re.compile(r"\b\w{1,6}n['’]t\b|['’](?:s|m|d|re|ve|ll)\b")
_SENTENCE = re.compile(r"(?:[^.!?。！？\n]|[.!?](?=\w))++[.!?。！？]*+")
_PRAISE = (
    r"(?:interesting|fascinating|great|good|nice|cool|amazing|incredible|wonderful|fantastic"
    r"|awesome|excellent|helpful|lovely|impressive|true|fair|a lot|a pleasure)\b"
)
# How a sentence opens that only thanks, praises, agrees or takes leave.
_PLEASANTRY = re.compile(
    r"\W*+(?:(?:oh|ah|wow|well|yes|yeah|no|ok|okay|hmm|indeed|exactly|absolutely)\W++){0,2}"
    r"(?:thanks?\b|i (?:really )?(?:appreciate|hope|wonder|understand|see\b|hear you|agree)"
    r"|i(?: completely| totally) (?:understand|agree)|(?:i['’]m |i am )?(?:glad|happy to)"
    r"|(?:that|it|this|those|these) (?:all |really |definitely )?(?:sounds?|makes sense)"
    rf"|(?:that|it|this|those|these)(?:['’]s| is| are| was| has been) (?:\w+ ){{0,3}}{_PRAISE}"
    r"|(?:nice|good|great|lovely|pleased) to (?:meet|see|hear from) you"
    r"|that['’]s (?:all|everything)|(?:it['’]s|i['’]m) (?:going|doing) (?:well|great|fine|good)"
    r"|you['’]re (?:very |most )?welcome|no (?:problem|worries)|have an? "
    r"|feel free|let me know|good luck|best of luck)",
    re.IGNORECASE,
)
# A number, a name from a program, a quotation, or a capital letter inside a sentence.
_PARTICULAR = re.compile(
    r"(?<!\w)[^\W\d_]*+[\d_`/][^\s,;]*+|(?<=[a-z] )['\"“*]?[A-Z]\w+|\b[A-Z]{3,}+\b"
)
_POLITE = re.compile(r"\bany(?:thing else| other)\b|\bhow (?:about you|are you)\b", re.IGNORECASE)
_OPEN_QUESTION = re.compile(r"\b(?:what|which|who|when|where|why)\b", re.IGNORECASE)
_YES_OR_NO = re.compile(r"\W{0,3}(?:yes|yeah|yep|no|nope|never)\b", re.IGNORECASE)
# How people open when they reject what they were just told.
_OBJECTS = re.compile(
    r"\W{0,3}(?:(?:hmm+|um+|well|oh|ok|okay)\W{1,3})?(?:no\b(?! (?:problem|worries|thanks))|nope"
    r"|nah|not |wrong|but |(?:that|this|it)\b[^.!?]{0,30}(?:\bnot|n['’]t|wrong|\bstill)\b|still )",
    re.IGNORECASE,
)
# How they take back what was said before, their own words included.
_RETRACTS = re.compile(
    r"(?:^|[.!?] )(?:(?:oh|no|hm+|ah),? )?(?:actually|wait|sorry|oops|correction|apologies)\b"
    r"|\b(?:(?:was|am|were|is|['’]s) (?:wrong|mistaken|incorrect)|my (?:mistake|bad|apologies)"
    r"|i (?:meant|misspoke|misread|apologi[sz]e)|(?:scratch|forget|ignore|make) that|never ?mind"
    r"|on second thought|changed my mind|turn(?:s|ed) out)\b",
    re.IGNORECASE,
)


def informative_words(text: str) -> list[str]:
    words = _WORD.findall(_CONTRACTION.sub("", text.lower()))
    return [word for word in words if word not in _SAYS_NOTHING]


def informative_terms(text: str) -> frozenset[str]:
    """The same words as search terms."""
    return frozenset(document_terms(text).keys() - EMPTY_TERMS)


def particulars(text: str) -> set[str]:
    """The names and numbers in a text, in lower case."""
    return {each.lower().strip(".!?:'\"“”*`") for each in _PARTICULAR.findall(text)}


def sentences(text: str) -> list[str]:
    return _SENTENCE.findall(text)


def statements(turn: str) -> str:
    """What a turn tells: its sentences without the questions and the pleasantries."""
    if len(turn) > LONGEST_CHARS:
        return turn
    return " ".join(each.strip() for each in sentences(turn) if _tells(each))


def _tells(sentence: str) -> bool:
    if sentence.endswith(("?", "？")):
        # As in "I moved to Oslo in May, how do I register there?".
        return traits.speaks_of_oneself(sentence) and len(informative_words(sentence)) > FEW_WORDS
    if not (words := informative_words(sentence)):
        # "Always ask questions" has only everyday words.
        return bool(traits.of(sentence) & traits.RULE)
    return (
        len(words) > FEW_WORDS
        or not _PLEASANTRY.match(sentence)
        or bool(_PARTICULAR.search(sentence))
    )


def questions(turn: str) -> str:
    """The questions at the end of a turn, without the polite ones such as "Anything else?"."""
    asked = (each for each in sentences(turn[-LONGEST_CHARS:]) if each.endswith(("?", "？")))
    return " ".join(each for each in asked if informative_words(each) and not _POLITE.search(each))


def is_bare_courtesy(text: str) -> bool:
    """True of "thanks!" and "ok, sounds good". It is stricter, for what was stored on purpose."""
    return len(text) <= 20 and not statements(text) and not questions(text)


def is_trivial_prompt(text: str) -> bool:
    """True of "ok, continue". "What did I do today?" has no telling word either, but asks."""
    is_short = len(text) <= LONGEST_CHARS
    return is_short and not informative_words(text) and not _OPEN_QUESTION.search(text)


def says_yes_or_no(text: str) -> bool:
    return bool(_YES_OR_NO.match(text))


def objects(text: str) -> bool:
    """Whether it may reject the turn before it. It errs towards yes."""
    return bool(_OBJECTS.match(text)) or retracts(text)


def retracts(text: str) -> bool:
    """Whether it may take back something that was said before. It errs towards yes."""
    return bool(_RETRACTS.search(text, 0, LONGEST_CHARS))
