// A middleware for Vercel's AI SDK, which gives a model a memory.

import type { LanguageModelMiddleware } from "ai";
import type { Remem, Schemas } from "./client.js";

export interface MemoryOptions {
  /** The conversation's id. By default one is derived from the user's first message in the prompt. */
  threadId?: string;
  /** Further fields of the context call, such as `max_tokens` or `timezone`. */
  context?: Omit<Schemas["ContextRequest"], "query" | "thread_id" | "last">;
  /** How long the model's call waits for Remem. By default five seconds. */
  timeoutMs?: number;
  /** Told when a call to Remem fails, after which the model goes on without it. */
  onError?: (error: unknown) => void;
}

type Params = Parameters<NonNullable<LanguageModelMiddleware["transformParams"]>>[0]["params"];
type Prompt = Params["prompt"];
type Said = { role: "user" | "assistant"; content: string };

// The server's limits.
const QUERY_CHARS = 10_000;
const MOST_IN_HAND = 1_000;

/**
 * Puts the memories that bear on the user's request into the prompt, and stores what the user and
 * the model say. Pass `remem.user(id)`, so that each user has a memory of their own.
 */
export function memory(remem: Remem, options: MemoryOptions = {}): LanguageModelMiddleware {
  const { timeoutMs = 5_000, onError = warn } = options;
  const quick = remem.with({ timeoutMs, retries: 0 });
  // The steps of a tool loop share one block, which keeps the provider's prompt cache valid.
  let latest = { turn: "", block: "" };

  async function threadOf(said: Said[]): Promise<string> {
    return options.threadId ?? `chat-${await digest(said.filter(isUsers).slice(0, 1))}`;
  }

  async function blockFor(prompt: Prompt): Promise<string> {
    const { earlier, asked } = split(prompt);
    const said = [...earlier, ...asked];
    const request = said.findLastIndex(isUsers);
    const turn = await digest(said.slice(0, request + 1));
    if (!asked.length && latest.turn === turn) return latest.block;

    const text = textOf(asked.length ? asked : said.slice(request, request + 1));
    const { text: block } = await quick.context(text.slice(-QUERY_CHARS).toWellFormed(), {
      ...options.context,
      thread_id: await threadOf(said),
      last: Math.min(earlier.length, MOST_IN_HAND),
    });
    latest = { turn, block };
    return block;
  }

  /** Called when a step has its answer, so the SDK's retries of a failed step store nothing. */
  async function store(prompt: Prompt, reply: string): Promise<void> {
    const { earlier, asked } = split(prompt);
    const messages = [...asked, ...spoken("assistant", reply)];
    if (!messages.length) return;
    // An id made from the history marks a regenerated turn as a repeat. With no history, the same
    // words may well be said again.
    const hasHistory = asked.length && earlier.some(isUsers);
    const before = hasHistory ? await digest(earlier) : crypto.randomUUID();
    const ids = messages.map((_, place) => digest([before, messages.slice(0, place + 1)]));
    const thread = await threadOf([...earlier, ...messages]);
    await quick.append(thread, messages, { message_ids: await Promise.all(ids) });
  }

  return {
    // Release 6 of the SDK requires this value, and release 7 takes any.
    specificationVersion: "v3",

    async transformParams({ params }) {
      const block = await blockFor(params.prompt).catch((error) => void onError(error));
      if (!block) return params;
      // Some providers take system messages only at the start.
      const place = params.prompt.findIndex(({ role }) => role !== "system");
      const prompt = params.prompt.toSpliced(place, 0, { role: "system", content: block });
      return { ...params, prompt };
    },

    async wrapGenerate({ doGenerate, params }) {
      const result = await doGenerate();
      const reply = result.content.map((part) => (part.type === "text" ? part.text : "")).join("");
      await store(params.prompt, reply).catch(onError);
      return result;
    },

    async wrapStream({ doStream, params }) {
      const result = await doStream();
      const save = (reply: string) => store(params.prompt, reply).catch(onError);
      return { ...result, stream: watched(result.stream, params.abortSignal, save) };
    },
  };
}

/** Passes a stream on, and saves its text when it finishes or the user stops it, unless it fails. */
function watched<Part extends { type: string; delta?: string }>(
  stream: ReadableStream<Part>,
  signal: AbortSignal | undefined,
  save: (reply: string) => Promise<void>,
): ReadableStream<Part> {
  const reader = stream.getReader();
  let reply = "";
  let settled = false;

  async function settle({ keep }: { keep: boolean }): Promise<void> {
    if (settled) return;
    settled = true;
    signal?.removeEventListener("abort", stopped);
    if (keep) await save(reply);
  }
  const stopped = () => settle({ keep: true });
  signal?.addEventListener("abort", stopped);

  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await reader.read().catch(async (error) => {
        await settle({ keep: false });
        throw error;
      });
      if (value?.type === "text-delta") reply += value.delta;
      if (value?.type === "error") await settle({ keep: false });
      // Before the SDK sees the end, since a serverless function may be frozen right after it.
      if (done || value.type === "finish") await settle({ keep: true });
      if (done) controller.close();
      else controller.enqueue(value);
    },
    async cancel(reason) {
      await Promise.all([stopped(), reader.cancel(reason)]);
    },
  });
}

/** What is said in a prompt: the user's new messages at its end, and all that came before. */
function split(prompt: Prompt): { earlier: Said[]; asked: Said[] } {
  const start = prompt.findLastIndex(({ role }) => role === "assistant" || role === "tool") + 1;
  return { earlier: saidIn(prompt.slice(0, start)), asked: saidIn(prompt.slice(start)) };
}

function saidIn(prompt: Prompt): Said[] {
  return prompt.flatMap((message) => {
    if (message.role !== "user" && message.role !== "assistant") return [];
    const texts = message.content.flatMap((part) => (part.type === "text" ? [part.text] : []));
    return spoken(message.role, texts.join("\n\n"));
  });
}

function spoken(role: Said["role"], text: string): Said[] {
  // The server refuses NUL and half of a surrogate pair.
  return text.trim() ? [{ role, content: text.replaceAll("\0", "").toWellFormed() }] : [];
}

function isUsers({ role }: Said): boolean {
  return role === "user";
}

function textOf(said: Said[]): string {
  return said.map(({ content }) => content).join("\n\n");
}

async function digest(value: unknown): Promise<string> {
  const bytes = new TextEncoder().encode(JSON.stringify(value));
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes), 0, 16);
  return Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function warn(error: unknown): void {
  console.warn(`Going on without Remem: ${error}`);
}
