import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import * as client from "remem-client";

const { Remem } = client;
const remem = new Remem();
const HELLO = { role: "user", content: "Hello" };
const newUser = () => remem.user(crypto.randomUUID());

async function all(entries, field) {
  const values = [];
  for await (const entry of entries) values.push(entry[field]);
  return values;
}

/** A user on whose way to the server the first requests meet these faults. */
function shaky(id, ...faults) {
  async function faulty(url, init) {
    const fault = faults.shift();
    if (fault === "unsent")
      throw new TypeError("fetch failed", { cause: { code: "ECONNREFUSED" } });
    if (fault === 429) return Response.json({ detail: "Slow down." }, { status: 429 });
    const answer = await fetch(url, init);
    if (fault === "lost") throw new TypeError("fetch failed", { cause: { code: "ECONNRESET" } });
    return fault ? new Response("Gateway", { status: fault }) : answer;
  }
  return new Remem({ fetch: faulty, retries: 1 }).user(id);
}

test("a memory from its storing to its erasing", async () => {
  const ann = newUser();
  const { id } = await ann.remember("The ferry leaves at 07:40", { tags: ["a,b"] });
  await ann.remember("Tickets are sold on board", { tags: ["a", "b"], properties: { n: 3 } });
  assert.equal((await ann.recall("When does the ferry go?")).results[0].id, id);
  assert.equal((await ann.search("ferry")).results[0].memory.id, id);
  assert.ok((await ann.feedback(id, "useful", { query: "ferry" })).ok);
  assert.deepEqual(await all(ann.memories({ tags: ["a,b"] }), "id"), [id]);
  assert.equal((await all(ann.memories({ properties: { n: { gt: 2 } } }), "id")).length, 1);

  const asked = ["When does the ferry go?", { session: "s", max_bytes: 2000 }];
  assert.match((await ann.context(...asked)).text, /07:40/);
  assert.doesNotMatch((await ann.context(...asked)).text, /07:40/);
  assert.deepEqual(await all(ann.recalls({ session: "s", memory_id: id }), "kind"), ["context"]);

  assert.ok((await ann.update(id, { pinned: true })).metadata.pinned);
  await ann.delete(id);
  await assert.rejects(ann.get(id), client.NotFound);
  await ann.restore(id);
  await assert.rejects(ann.erase({ pinned: true, author: undefined }), /undefined filter/);
  const { ids } = await ann.previewForget("when the ferry leaves");
  assert.ok(ids.includes(id));
  assert.equal(await ann.erase({ ids: [id] }), 1);
  assert.equal((await ann.request("GET", "stats")).stats.total_memories, 1);
});

test("each user sees, takes and erases only their own", async () => {
  const ids = ["ann@example.com", "李, 明%2F/..", "..", " 7", 7];
  for (const id of ids) await remem.user(id).remember(`I am ${id}\u2028`);
  assert.deepEqual(await all(remem.memories(), "id"), []);
  const listed = await all(remem.users(), "id");
  for (const id of ids) {
    assert.ok(listed.includes(String(id)));
    const exported = await all(remem.user(id).with({ retries: 0 }).export(), "content");
    assert.deepEqual(exported, [undefined, `I am ${id}\u2028`]);
    assert.equal(await remem.eraseUser(id), 1);
  }
});

test("a missing user is an error", async () => {
  for (const id of [undefined, null, "", " \n", Number.NaN, {}, false]) {
    assert.throws(() => remem.user(id), /A user's id must be/);
    await assert.rejects(remem.eraseUser(id), /A user's id must be/);
  }
  assert.throws(() => remem.user("ann").user("bo"), /bound to another user/);
});

test("a thread may have almost any name, and any length", async () => {
  const [ann, thread] = [newUser(), "a/b?c#d %2F é/messages"];
  const many = Array(600).fill({ role: "system", content: "Be brief." });
  await ann.append(thread, many);
  await ann.append(thread, [...many, { ...HELLO, id: 7 }, HELLO]);
  assert.equal((await ann.append(thread, [{ ...HELLO, id: 7 }]))[0].created, false);
  await assert.rejects(ann.append(thread, [{ ...many[0], id: 7 }]), client.Conflict);
  assert.equal((await ann.messages(thread, { last: 1100 })).length, 1100);
  assert.deepEqual(await ann.popMessage(thread), HELLO);

  await ann.append("short", [HELLO]);
  assert.deepEqual(await all(ann.threads(), "thread_id"), ["short", thread]);
  assert.deepEqual([await ann.deleteThread("short"), await ann.restoreThread("short")], [1, 1]);
  for (const id of ["..", undefined]) await assert.rejects(ann.deleteThread(id), /An id must be/);
});

test("a refusal names its cause, and nothing shows the key", async () => {
  const { REMEM_SERVER_URL: url, REMEM_API_KEY: key } = process.env;
  const refused = await remem.remember("x", { salience: 2 }).catch((error) => error);
  assert.deepEqual([refused.name, refused.status], ["Invalid", 422]);
  assert.deepEqual(Object.keys(refused.errors), ["salience"]);
  await assert.rejects(remem.request("POST", "keys", { actor: "other" }), client.Forbidden);
  await assert.rejects(new Remem({ key: "wrong" }).recall("x"), client.Unauthenticated);
  await assert.rejects(all(new Remem({ url: `${url}/admin` }).users()), /not as Remem does/);
  assert.throws(
    () => new Remem({ url: key, key: url }),
    (error) => /must be like/.test(error.message) && !error.message.includes(key),
  );
  assert.ok(!inspect(new Remem({ key })).includes(key));
});

test("what never arrived is sent again, and nothing is done twice", async () => {
  const id = crypto.randomUUID();
  await Promise.all([
    shaky(id, "unsent").remember("Unsent"),
    shaky(id, 429).remember("Limited"),
    shaky(id, "lost").append("t", [HELLO]),
    shaky(id, 504).remember("Keyed", { key: "k" }),
    assert.rejects(shaky(id, "lost").remember("Lost"), /may have taken effect/),
    assert.rejects(shaky(id, 504).remember("Late"), client.Unavailable),
    assert.rejects(shaky(id, "unsent", "unsent").remember("Never"), /No server answers/),
  ]);
  const stored = await all(remem.user(id).memories(), "content");
  assert.deepEqual(stored.sort(), ["Hello", "Keyed", "Late", "Limited", "Lost", "Unsent"]);
});

test("an export that breaks off is an error", async () => {
  const headers = { "Content-Type": "application/x-ndjson" };
  const records = new Remem({
    fetch: async () => new Response('{"a":1}\n{"b"', { headers }),
  }).export();
  assert.deepEqual((await records.next()).value, { a: 1 });
  await assert.rejects(records.next(), client.Unreachable);
});
