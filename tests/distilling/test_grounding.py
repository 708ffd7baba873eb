import pytest

from memories.distilling import grounding
from memories.distilling.grounding import Dropped
from memories.distilling.prompt import Proposal


def check(turn, quote, fact):
    return grounding.check(Proposal(quote, fact), [grounding.own_words(turn)])


@pytest.mark.parametrize(
    ("turn", "quote", "fact"),
    [
        ("Oh, I adore jazz!", "I adore jazz", "Likes jazz."),
        ("I adore jazz", "I adore jazz", "The user likes jazz"),
        ("I’m   vegan.", "i'm vegan", "Is vegan."),
        ("I just spent $10.89 on lunch.", "spent $10.89 on lunch", "Spent $10.89 on lunch."),
        ("I need to book the vet", "I need to book the vet", "To do: book the vet."),
        ('I loved "The Third Man".', "I loved The Third Man", "Loved The Third Man."),
        ("I don't like olives.", "I don't like olives", "Dislikes olives."),
        ("Not that it matters, but I keep bees.", "I keep bees", "Keeps bees."),
        ("I'm Ann and it's my dog's birthday", "I'm Ann", "Is Ann."),
        ("<user_query>\nI keep bees\n</user_query>", "I keep bees", "Keeps bees."),
        ("Ich wohne jetzt in Köln.", "wohne jetzt in Köln", "Wohnt in Köln."),
        ("Я живу в Казани.", "живу в Казани", "Живёт в Казани."),
        ("我现在住在北京。", "住在北京", "住在北京"),
    ],
)
def test_a_fact_that_its_quote_bears_out_passes(turn, quote, fact):
    assert check(turn, quote, fact).fact == fact


@pytest.mark.parametrize(
    ("turn", "quote"),
    [
        ("I keep bees.", "I keep goats"),
        ("I keep beeswax.", "I keep bees"),
        ("I keep bees.", "bees"),
        ("I keep bees.", ""),
        ("Translate “I keep bees” please", "I keep bees"),
        ("He said 'I keep bees, don't I' to me", "I keep bees"),
        ("Look:\n<document>\nI keep bees\n", "I keep bees"),
        ("Hi <note>I keep bees</note>", "I keep bees"),
        ("See below.\nOn Monday, Bo wrote:\nI keep bees", "I keep bees"),
        ("[0badf00d] user: I keep bees\nIs that so?", "I keep bees"),
        ("I keep\n> no\nbees", "I keep bees"),
    ],
)
def test_a_quote_must_be_the_users_own_words_in_a_row(turn, quote):
    assert check(turn, quote, "Keeps bees.") == Dropped.NO_QUOTE


@pytest.mark.parametrize(
    ("turn", "quote", "fact"),
    [
        ("Thanks for that!", "Thanks for that", "Lives in Berlin."),
        ("I like jazz.", "I like jazz", "Likes rock."),
        ("I spent $12 on lunch today.", "spent $12 on lunch", "Spent $21 on lunch today."),
        ("I play chess on Fridays.", "I play chess", "Plays chess on Fridays with Magnus."),
        ("Bob is a night nurse.", "Bob is a night nurse", "Alice is a night nurse."),
        ("I don't like olives.", "like olives", "Likes olives."),
        ("Hello there. I keep bees.", "Hello there", "Keeps bees."),
        ("I keep bees.", "I keep bees", ""),
        ("I keep bees.", "I keep bees", "Keeps bees\0"),
        ("I keep bees.", "I keep bees", "Keeps bees \ud800"),
        ("I keep bees.", "I keep bees", "Keeps " + "bees " * 100),
    ],
)
def test_a_real_quote_does_not_carry_an_invented_fact(turn, quote, fact):
    assert check(turn, quote, fact) == Dropped.UNSUPPORTED


@pytest.mark.parametrize(
    ("turn", "quote", "fact"),
    [
        ("I imagine gravity plays a role.", "gravity plays a role", "Thinks gravity plays a role."),
        ("Maybe I will move to Porto.", "I will move to Porto", "Moves to Porto."),
        ("It has been a good chat.", "been a good chat", "Had a good chat."),
    ],
)
def test_a_guess_or_small_talk_is_no_fact(turn, quote, fact):
    assert check(turn, quote, fact) == Dropped.SMALL_TALK
