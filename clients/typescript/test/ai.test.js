import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import {
  APICallError,
  generateText,
  jsonSchema,
  stepCountIs,
  streamText,
  wrapLanguageModel,
} from "ai";
import { Remem, Unreachable } from "remem-client";
import { memory } from "remem-client/ai";
import { scripted, text, toolCall } from "./scripted-model.js";

const remem = new Remem();
const newUser = () => remem.user(crypto.randomUUID());
const tools = {
  look: { inputSchema: jsonSchema({ type: "object" }), execute: async () => "Hail" },
};

function remembering(model, user, options = {}) {
  const patient = { threadId: "t", timeoutMs: 60_000, onError: assert.ifError };
  return wrapLanguageModel({ model, middleware: memory(user, { ...patient, ...options }) });
}

async function said(user) {
  return (await user.messages("t")).map(({ content }) => content);
}

const ways = {
  generating: async (call) => (await generateText(call)).text,
  streaming: (call) => streamText(call).text,
};

for (const [way, ask] of Object.entries(ways)) {
  test(`${way}: a tool loop gets one block, and each turn is stored once`, async () => {
    const ann = newUser();
    await ann.remember("Ann cycles to work in Oslo");
    const steps = [
      [text("Let me look."), toolCall("1")],
      [toolCall("2")],
      [text("Take the tram.")],
    ];
    const model = scripted((_, step) => steps[step]);
    const call = { system: "Be brief.", prompt: "Can I cycle to work?", tools };
    await ask({ ...call, model: remembering(model, ann), stopWhen: stepCountIs(5) });

    const [[own, block, request], , last] = model.prompts;
    assert.deepEqual([own.content, block.role, request.role], ["Be brief.", "system", "user"]);
    assert.match(block.content, /cycles to work in Oslo/);
    assert.deepEqual(last[1], block);
    assert.deepEqual(await said(ann), ["Can I cycle to work?", "Let me look.", "Take the tram."]);
    assert.equal((await ann.request("GET", "recalls")).total, 1);
  });

  test(`${way}: the history is neither stored again nor recalled`, async () => {
    const ann = newUser();
    const model = scripted((_, call) => [text(`Reply ${call}`)]);
    const messages = [{ role: "user", content: "My dog is called Rex." }];
    const reply = await ask({ model: remembering(model, ann), messages });
    messages.push({ role: "assistant", content: reply }, { role: "user", content: "My dog?" });
    // The second time regenerates the reply.
    for (const _ of [1, 2]) await ask({ model: remembering(model, ann), messages });

    assert.equal(JSON.stringify(model.prompts[1]).match(/Rex/g).length, 1);
    const expected = ["My dog is called Rex.", "Reply 0", "My dog?", "Reply 1", "Reply 2"];
    assert.deepEqual(await said(ann), expected);
  });

  test(`${way}: a retried call is one turn, and the same words again are another`, async () => {
    const ann = newUser();
    const model = scripted((_, call) => {
      const responseHeaders = { "retry-after-ms": "1" };
      if (!call) throw new APICallError({ message: "Busy", isRetryable: true, responseHeaders });
      return [text("Fine.")];
    });
    for (const _ of [1, 2]) await ask({ model: remembering(model, ann), prompt: "Again" });
    assert.deepEqual(await said(ann), ["Again", "Fine.", "Again", "Fine."]);
  });

  test(`${way}: the model goes on while Remem hangs or is down`, async () => {
    const hanging = createServer().listen(0, "127.0.0.1");
    await once(hanging, "listening");
    const away = new Remem({ url: `http://127.0.0.1:${hanging.address().port}` }).user("ann");
    const errors = [];
    const options = { timeoutMs: 50, onError: (error) => errors.push(error) };
    const model = remembering(
      scripted(() => [text("Fine.")]),
      away,
      options,
    );

    assert.equal(await ask({ model, prompt: "Hello" }), "Fine.");
    hanging.close().closeAllConnections();
    assert.equal(await ask({ model, prompt: "Hello" }), "Fine.");
    assert.ok(errors.every((error) => error instanceof Unreachable));
    assert.deepEqual(
      errors.map(({ message }) => /timed out/.test(message)),
      [true, true, false, false],
    );
  });
}

test("a stream that fails stores nothing, and one that is stopped stores what was said", async () => {
  const ann = newUser();
  const failing = scripted(() => [
    text("Half a"),
    { type: "error", error: new Error("Overloaded") },
  ]);
  await streamText({
    model: remembering(failing, ann),
    prompt: "One",
    onError() {},
  }).consumeStream();

  const endless = scripted(() => []);
  const begun = [
    { type: "text-start", id: "1" },
    { type: "text-delta", id: "1", delta: "Once upon" },
  ];
  endless.doStream = async () => ({
    stream: new ReadableStream({ start: (queue) => begun.map((part) => queue.enqueue(part)) }),
  });
  const stop = new AbortController();
  const call = { model: remembering(endless, ann), prompt: "Two", abortSignal: stop.signal };
  await streamText(call).textStream.getReader().read();
  stop.abort();
  while (!(await said(ann)).length) await sleep(20);
  assert.deepEqual(await said(ann), ["Two", "Once upon"]);
});

test("a long or odd request still gets its memories", async () => {
  const ann = newUser();
  await ann.remember("Ann's dog is called Rex", { pinned: true });
  const model = scripted(() => [text("Fine.")]);
  const image = { type: "file", mediaType: "image/png", data: new Uint8Array([1]) };
  for (const content of [`${"😀".repeat(6_000)} And\0 my dog?!`, [image]]) {
    await generateText({ model: remembering(model, ann), messages: [{ role: "user", content }] });
    assert.match(model.prompts.at(-1)[0].content, /Rex/);
  }
  assert.equal((await said(ann)).length, 3);
});
