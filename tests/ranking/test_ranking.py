"""Relevance, with the real model and no database."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from memories import ranking
from memories.ranking import threads
from tests.support.corpus import FACTS, NOW, Corpus, engineering_notes, minilm


@pytest.fixture(scope="module")
def facts():
    return Corpus([fact for fact, _ in FACTS])


@pytest.fixture(scope="module")
def receipts():
    errors = [f"Deploy error ZX-{48000 + n}: reference {n} failed" for n in range(150)]
    return Corpus([*errors[:70], "Lunch receipt ref ZX-48213", *errors[70:]])


@pytest.mark.parametrize(("fact", "question"), FACTS)
def test_a_fact_is_found_by_a_question_in_other_words(facts, fact, question):
    best = facts.rank(question)[0]
    assert facts.contents[best.row] == fact
    assert best.score >= ranking.MIN_SCORE


@pytest.mark.parametrize("query", ["ZX-48213", "zx-48213", "48213", "deploy error ZX-48213 failed"])
@pytest.mark.parametrize("degraded", [False, True])
def test_an_exact_identifier_ranks_first(receipts, query, degraded):
    best = receipts.rank(query, degraded=degraded)[0]
    assert receipts.contents[best.row] == "Lunch receipt ref ZX-48213"
    assert best.score >= ranking.MIN_SCORE


@pytest.mark.parametrize("query", ["汇率", "docker 部署"])
def test_words_that_the_model_does_not_know_still_rank(query):
    notes = [
        "今天下午三点开会",
        "系统支持外币汇率换算和docker部署",
        "数据库每天备份",
        "汇报效率很高",
    ]
    assert Corpus(notes).recall(query)[0] == notes[1]


def test_a_similar_name_or_number_is_no_stand_in_for_the_one_asked_about():
    names = ["Kowalski lives in Krakow.", "Kowalczyk plays chess.", "Nowak lives in Lodz."]
    rooms = ["The key for room 214 is at the desk.", "Room 215 needs new paint."]
    corpus = Corpus(names + rooms + engineering_notes())
    assert corpus.recall("Where does Kowalczyk live?")[0] == names[1]
    assert corpus.recall("What about room 215?")[0] == rooms[1]


def test_the_last_sentence_of_3000_words_is_found_by_a_paraphrase():
    filler = " ".join(engineering_notes() * 6)
    long = f"{filler} My grandmother's violin is stored in the attic."
    assert len(long.split()) > 3000
    corpus = Corpus([*engineering_notes(), long, *(fact for fact, _ in FACTS)])
    assert corpus.recall("Where do we keep grandma's old fiddle?")[0] == long


@pytest.mark.parametrize("query", ["a & !b | (c:*", "C++", "it's", "the", "%", "word " * 2000])
def test_odd_queries_get_scores_that_fall_from_one_to_zero(facts, query):
    scores = [result.score for result in facts.rank(query)]
    assert len(scores) == 10
    assert scores == sorted(scores, reverse=True)
    assert scores[0] <= 1
    assert scores[-1] >= 0


def test_without_the_embedder_only_memories_that_share_a_word_come_back(facts):
    assert facts.recall("peanuts", degraded=True) == ["Tom is allergic to peanuts."]
    assert facts.recall("%", degraded=True) == []


def test_a_memory_that_has_no_vector_yet_competes_on_its_words(facts):
    query, asked = ranking.Query.parse("peanuts", NOW), minilm.embed_query("peanuts")
    row = facts.contents.index("Tom is allergic to peanuts.")
    pool = facts.pool(query, asked)
    pool.cosine[row] = np.nan
    chosen = ranking.shortlist(query, pool, limit=10)
    tokens = [b"" if each == row else facts.embeddings[each].tokens for each in chosen.rows]
    details = ranking.Details(facts.importance[chosen.rows], tokens)
    assert ranking.rank(ranking.judge(chosen, details, asked), limit=10)[0].row == row


def test_a_reply_is_found_by_the_words_of_its_question():
    talk = ["What colour did you paint the shed?", "Dark green, in the end.", "Nice choice!"]
    others = ["The fence is light blue.", "Green tea keeps me awake.", *engineering_notes()[:10]]
    corpus = Corpus([*others, *({"content": turn, "thread": 7} for turn in talk)])
    assert talk[1] in corpus.recall("What colour is the shed?")[:2]


def test_unrelated_facts_lend_nothing_to_those_written_next_to_them(facts):
    lent = [
        result.explain["points"]["neighbours"]
        for _, question in FACTS
        for result in facts.rank(question)
    ]
    assert np.mean(lent) < 0.01


def test_a_transcript_without_threads_is_recognised_by_its_runs_on_one_subject():
    corpus = Corpus(engineering_notes())
    results = corpus.rank("Why does the search index run out of memory?")
    assert max(result.explain["points"]["neighbours"] for result in results) > 0.1


def test_neighbours_stop_at_gaps_threads_and_namespaces(facts):
    pool = replace(
        facts.pool(ranking.Query.parse("tea", NOW), None),
        thread=np.array([5, 5, 5, 9, 5]),
        turn=np.array([2, 1, 4, 3, 3]),
        namespace=np.array([1, 1, 1, 1, 2]),
        created_at=np.zeros(5),
    )
    previous, following, two_back = threads.Line(pool).neighbours(count=3).tolist()
    assert previous == [1, -1, -1, -1, -1]
    assert following == [-1, 0, -1, -1, -1]
    assert two_back == [-1, -1, 0, -1, -1]


@pytest.mark.parametrize(
    ("query", "author"),
    [
        ("What does Ann like to drink?", "Ann Lee"),
        ("what is bo's favourite drink, unlike ann's?", "Bo"),
        ("What do I like to drink?", "user"),
        ("Which drink did you tell me about?", "assistant"),
    ],
)
def test_the_author_that_a_query_is_about_comes_first(query, author):
    authors = ["Ann Lee", "Bo", "user", "assistant", None]
    corpus = Corpus([{"content": "I like tea.", "author": name} for name in authors])
    assert authors[corpus.rank(query)[0].row] == author


def test_the_speaker_of_a_transcript_line_counts_as_its_author():
    ann = ranking.author_key("Ann Lee", "Hello")
    assert ranking.author_key(None, "Ann: Hello") == ranking.author_key("", "[9:05] ann: Hi") == ann
    assert ranking.author_key(None, "Ann said hello") == 0


@pytest.mark.parametrize(("when", "dish"), [("yesterday", "soup"), ("on 19 May 2025", "curry")])
def test_a_date_in_the_query_picks_the_memory_from_then(when, dish):
    ages = {"soup": 1, "curry": 30, "pasta": 90}
    meals = [
        {"content": f"Had {meal} for dinner.", "created_at": NOW - timedelta(days=days)}
        for meal, days in ages.items()
    ]
    assert dish in Corpus(meals).recall(f"What was for dinner {when}?")[0]


def test_a_when_question_prefers_the_memory_that_tells_a_time():
    notes = ["We adopted the puppy, hooray.", "We adopted the puppy last Friday."]
    assert Corpus(notes).recall("When did we adopt the puppy?")[0] == notes[1]


def test_copies_of_one_text_come_back_once_and_crowd_nothing_out():
    corpus = Corpus(["The build is  green."] + ["The build is green."] * 60 + engineering_notes())
    found = corpus.recall("Is the build green?")
    assert len(found) == 10
    assert sum("green" in content for content in found) == 1


def test_keyword_and_semantic_scores_are_plain_and_within_zero_and_one(facts):
    pool = facts.pool(ranking.Query.parse("peanuts", NOW), minilm.embed_query("peanuts"))
    keyword, semantic = ranking.keyword_scores(pool), ranking.semantic_scores(pool)
    assert np.count_nonzero(keyword) == 1
    assert keyword.max() < 1
    assert semantic.max() == pool.cosine.max()
    assert semantic.min() > 0
    assert np.array_equal(semantic.argsort(), pool.cosine.argsort())
