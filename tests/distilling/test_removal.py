"""Facts follow their turns, and what someone removed stays removed."""

import pytest
from django.db import connection

from memories.access import Caller
from memories.distilling import facts as storing
from memories.distilling import prompt
from memories.models import Distillation, Memory, Namespace
from memories.writing import deletion
from tests.distilling.conftest import facts, id_of, user
from tests.support import integrity


def test_erasing_a_turn_leaves_no_word_of_it(api, model):
    turn = model.learn("I keep axolotls.", "Keeps axolotls.")
    api.update(id_of("Keeps axolotls."), tags=["pets"])
    api.delete(turn, hard=True)
    assert integrity.tables_that_mention("axolotl") == []
    assert not Distillation.objects.exists() and not integrity.faults(connection.connection)


def test_erasing_a_turn_takes_a_later_fact_only_if_that_took_over_its_words(api, model):
    task = model.learn("I must feed the axolotl.", "To do: feed the axolotl.")
    model.learn("The feeding is done.", "Done: feeding the axolotl.", "To do: feed the axolotl.")
    city = model.learn("I live in Graz.", "Lives in Graz.")
    model.learn("I moved to Porto.", "Lives in Porto.", "Lives in Graz.")
    assert facts() == ["Done: feeding the axolotl.", "Lives in Porto."]
    api.delete(task, hard=True)
    api.delete(city, hard=True)
    assert facts() == ["Lives in Porto."] and integrity.tables_that_mention("axolotl|graz") == []


def test_a_plan_shows_the_facts_and_also_takes_those_made_after_it(api, model, clock):
    model.learn("I keep bees.", "Keeps bees.")
    api.append("chat", [user("I keep goats.")])
    plan = deletion.plan(Memory.objects.filter(thread_id="chat"))
    assert len(plan.reach.facts) == 1
    model.find("I keep goats", "Keeps goats.")
    model.run()
    deletion.carry_out(plan.selection, "deleted", by=Caller.operator("ops"), now=clock.now)
    assert not Memory.objects.exists()


def test_facts_leave_and_return_with_their_thread(api, model):
    model.learn("I keep bees.", "Keeps bees.")
    model.learn("I keep goats.", "Keeps goats.")
    api.delete(id_of("Keeps goats."))
    api.ok("DELETE", "threads/chat")
    assert facts() == [] and api.recalled("bees") == []
    api.ok("POST", "threads/chat/restore")
    assert facts() == ["Keeps bees."] and not integrity.faults(connection.connection)


def test_superseding_a_turn_archives_its_facts(api, model):
    turn = model.learn("I keep bees.", "Keeps bees.")
    api.store("I keep wasps.", supersedes=turn)
    assert facts() == []


def test_editing_a_turn_redoes_its_facts(api, model):
    turn = model.learn("I keep axolotls.", "Keeps axolotls.")
    api.update(turn, content="I keep newts.")
    assert integrity.tables_that_mention("axolotl") == []
    model.find("I keep newts", "Keeps newts.")
    model.run()
    assert facts() == ["Keeps newts."]


@pytest.mark.parametrize(
    "remove",
    [
        lambda api, id: api.delete(id),
        lambda api, id: api.delete(id, hard=True),
        lambda api, id: api.store("The bees are a neighbour's.", supersedes=id),
    ],
)
def test_a_removed_fact_does_not_come_back_when_its_turn_is_edited(api, model, remove):
    turn = model.learn("I keep bees.", "Keeps bees.")
    remove(api, id_of("Keeps bees."))
    api.update(turn, content="I keep bees!")
    model.find("I keep bees", "Has bees.")
    model.run()
    assert facts() == [] and len(model.requests) == 1


@pytest.mark.parametrize("hard", [False, True])
def test_a_removed_fact_does_not_come_back_from_another_turn(api, model, hard):
    model.learn("I keep bees.", "Keeps bees.")
    api.delete(id_of("Keeps bees."), hard=hard)
    model.learn("Yes, I keep bees.", "Keeps bees.", thread="other")
    assert facts() == []


def test_an_end_users_facts_are_theirs_alone_and_go_with_them(api, model):
    ann = api.user("ann")
    model.learn("I keep axolotls.", "Keeps axolotls.", api=ann)
    ann.append("chat", [user("My axolotls wait to be read.")])
    assert "Keeps axolotls." in ann.recalled("axolotls")
    assert api.recalled("axolotls") == api.user("bo").recalled("axolotls") == []
    namespace = Memory.objects.first().namespace
    api.ok("DELETE", "users/ann")
    assert integrity.tables_that_mention(f"axolotl|{namespace[-32:]}") == []
    assert not Distillation.objects.exists()


@pytest.mark.parametrize("erase", [False, True])
def test_what_changes_while_the_model_reads_it_gives_no_fact(api, model, monkeypatch, erase):
    ann, proposals = api.user("ann"), prompt.proposals
    [turn] = ann.append("chat", [user("I keep axolotls.")])

    def meanwhile(answer):
        monkeypatch.setattr(prompt, "proposals", proposals)
        api.ok("DELETE", "users/ann") if erase else ann.update(turn, content="I keep newts.")
        return proposals(answer)

    monkeypatch.setattr(prompt, "proposals", meanwhile)
    model.find("I keep axolotls", "Keeps axolotls.")
    model.run()
    assert integrity.tables_that_mention("axolotl") == []
    assert Namespace.objects.exists() != erase
    model.find("I keep newts", "Keeps newts.")
    model.run()
    assert facts() == ([] if erase else ["Keeps newts."])


def test_an_export_keeps_facts_their_quotes_and_what_was_removed(api, model, transfer, clock):
    model.learn("I keep bees.", "Keeps bees.")
    model.learn("I keep goats.", "Keeps goats.")
    api.delete(id_of("Keeps goats."), hard=True)
    # The originals stay, so the copies get other ids.
    transfer.load(transfer.records(), "--namespace", "copy")

    [fact] = storing.replaceable("copy", clock.now)
    turn = Memory.objects.get(namespace="copy", content="I keep bees.")
    assert fact.properties["quote"] == "I keep bees"
    assert fact.properties["distilled_from"] == str(turn.id) == str(fact.outgoing.get().target_id)
    model.learn("Yes, I keep goats.", "Keeps goats.", api=api.scoped("copy"))
    assert facts() == ["Keeps bees."] * 2 and len(model.requests) == 3
    api.delete(str(turn.id), hard=True)
    assert facts() == ["Keeps bees."]
