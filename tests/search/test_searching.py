"""Each case runs with every memory scored, and with candidates from the cache and from Postgres."""

import math

import pytest

from memories.index import postings
from memories.search import postgres_index

EVERY_TYPE = ("semantic", "keyword", "hybrid")
INVOICES = [f"Invoice {n + 600} was paid" for n in range(70)]


pytestmark = pytest.mark.usefixtures("every_read_path")


def test_meaning_finds_what_keywords_miss(api):
    api.store_all(["My dog loves the beach", "Invoices are due monthly", "The build is red"])
    assert api.found("puppy by the sea")[0] == "My dog loves the beach"
    assert api.found("puppy by the sea", search_type="hybrid")[0] == "My dog loves the beach"
    assert api.found("puppy by the sea", search_type="keyword") == []


def test_keyword_scores_are_bm25(api):
    api.store_all(["apple apple pear", "apple plum", "plum fig", "plum kiwi lime"], importance=1)

    def bm25(holders, frequency, length):
        idf = math.log(1 + (4 - holders + 0.5) / (holders + 0.5))
        return idf * frequency / (frequency + 0.9 * (0.7 + 0.3 * length / 2.5))

    expected = [bm25(2, 1, 2) + bm25(3, 1, 2), bm25(2, 2, 3), bm25(3, 1, 2), bm25(3, 1, 3)]
    scores = [result["score"] for result in api.search("apples plums", search_type="keyword")]
    assert [score / scores[0] for score in scores] == pytest.approx(
        [e / expected[0] for e in expected], 1e-4
    )


@pytest.mark.parametrize("how", ["archived", "tagged", "dated", "superseded", "lapsed"])
def test_close_matches_that_are_left_out_do_not_starve_the_rest(api, clock, how):
    weak = [f"Tea is an option to coffee on floor {n}" for n in range(5)]
    api.store_all(weak, tags=["keep"], created_at="2020-01-01", memory_type="long_term")
    fields = {"superseded": {"key": "k"}, "lapsed": {"ttl": 1}}.get(how, {})
    api.store_all([f"coffee coffee {n}" for n in range(200)], importance=0.1, **fields)
    if how in ("archived", "superseded"):
        api.ok("POST", "memories/prune", {"namespace": "default", "min_salience": 0.2})
    clock.advance(seconds=1)
    filters = {"tagged": {"tags": ["keep"]}, "dated": {"created_before": "2021-01-01"}}.get(how, {})
    for search_type in EVERY_TYPE:
        assert sorted(api.found("coffee", search_type=search_type, **filters)) == weak


def test_an_identifier_ranks_first(api):
    api.store_all([f"Deploy error {40_000 + n} on host ZX-{n}" for n in range(500)])
    api.store("Lunch receipt ref ZX-48213")
    for query in ("ZX-48213", "zx-48213", "48213"):
        assert api.recalled(query)[0] == "Lunch receipt ref ZX-48213"


def test_chinese_words_are_found_within_a_sentence(api):
    api.store_all(
        ["今天的会议改到下午三点", "系统支持外币汇率换算和docker部署", "数据库每晚备份一次"]
    )
    for query in ("汇率", "docker 部署"):
        assert api.found(query, search_type="keyword")[0] == "系统支持外币汇率换算和docker部署"


def test_a_query_is_never_syntax(api):
    api.store_all(["We use C++ here", "We use C# there", "it's 100% the best"])
    for query in ("a & !b | (c:*", "C++", "it's", "the", "%", "{0} %(x)s", "w" * 10_000):
        for search_type in EVERY_TYPE:
            assert len(api.found(query, search_type=search_type)) <= 3
    assert api.found("C++", search_type="keyword") == ["We use C++ here"]


def test_long_content_is_searchable_to_its_last_word(api):
    filler = "The committee reviewed the quarterly figures and moved to the next item. " * 250
    long = filler + "The spare key is hidden under the blue flowerpot."
    api.store_all(
        [long, "The front door is green", "Gardening starts in May", "The minutes are filed"]
    )
    for search_type in ("semantic", "hybrid"):
        assert api.found("Where do we keep the extra key?", search_type=search_type)[0] == long
    assert api.found("flowerpot", search_type="keyword") == [long]


def test_one_long_memory_does_not_crowd_out_the_others(api):
    api.store_all(["Fresh coffee is brewed here. " * 3_400] + [f"Tax form {n}" for n in range(12)])
    assert len(api.found("coffee")) == 10


def test_scores_fall_down_the_list_and_the_limit_holds(api):
    api.store_all(
        [f"Note {n} about the {topic}" for n in range(20) for topic in ("garden", "roof")]
    )
    for search_type in EVERY_TYPE:
        answer = api.ok(
            "POST", "memories/search", {"query": "garden", "search_type": search_type, "limit": 15}
        )
        scores = [result["score"] for result in answer["results"]]
        assert answer["total"] == len(scores) == 15
        assert scores == sorted(scores, reverse=True)
        assert 0 <= scores[-1] <= scores[0] <= 1


def test_the_more_important_of_equals_wins(api):
    api.store_all([{"content": "Backups run at night", "importance": n} for n in (0.2, 0.9, 0.5)])
    for search_type in EVERY_TYPE:
        results = api.search("backups", search_type=search_type)
        assert [r["memory"]["metadata"]["importance"] for r in results] == [0.9, 0.5, 0.2]


def test_an_empty_store_finds_nothing(api):
    assert [api.found("x", search_type=search_type) for search_type in EVERY_TYPE] == [[]] * 3


def test_a_date_in_the_query_picks_one_among_many_alike(api):
    api.store_all([f"Parcel {n + 100} arrived" for n in range(400)])
    api.store("Parcel 777 arrived late", created_at="2024-03-05T10:00:00Z")
    assert api.recalled("Which parcel arrived on 5 March 2024?")[0] == "Parcel 777 arrived late"


@pytest.mark.parametrize("chosen_by", ["vectors", "keywords"])
def test_a_busy_day_gives_its_best_match_and_not_its_first_memories(api, monkeypatch, chosen_by):
    if chosen_by == "keywords":
        monkeypatch.setattr(postings, "MOST_READ", 1_000)
        monkeypatch.setattr(postgres_index, "MOST_COMPARED", 0)
    api.store("Parcel 777 arrived late", created_at="2024-03-05T22:00:00Z")
    api.store_all(INVOICES, created_at="2024-03-05T08:00:00Z")
    api.store_all([f"Parcel {n + 100} arrived" for n in range(400)])
    assert api.recalled("Which parcel arrived on 5 March 2024?")[0] == "Parcel 777 arrived late"


def test_a_date_brings_back_nothing_that_was_replaced_or_archived(api):
    on_the_day = {"created_at": "2024-03-05T08:00:00Z"}
    api.store_all(INVOICES, **on_the_day)
    old, gone = api.store_all(["Parcel 1 arrived", "Parcel 2 arrived"], **on_the_day)
    api.store("Parcel 1 was lost", supersedes=old["id"])
    api.ok("DELETE", f"memories/{gone['id']}")
    found = api.recalled("Which parcel arrived on 5 March 2024?")
    assert [text for text in found if "Parcel" in text] == ["Parcel 1 was lost"]
