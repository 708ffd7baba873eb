import { type Call, Connection, type Options } from "./connection.js";
import type { components, operations } from "./schema.js";

/** Every request and answer of the REST API, as in `Schemas["Memory"]`. */
export type Schemas = components["schemas"];
/** A chat message, as a model's SDK or a framework has it. */
export type Message = Schemas["MessagePage"]["messages"][number];
export type UserId = string | number | bigint;

type Fields<Name extends keyof Schemas, Given extends string = never> = Omit<Schemas[Name], Given>;
type Query<Name extends keyof operations> = Omit<
  NonNullable<operations[Name]["parameters"]["query"]>,
  "limit" | "offset" | "cursor"
>;
type Page = { next_cursor?: string | null; total?: number; limit?: number; offset?: number };

const USER_HEADER = "X-Remem-User";
// The server lowers a limit to the largest page that it gives.
const ALL = 2 ** 31;

/** A client for a Remem server. The options of its methods are the REST API's fields. */
export class Remem {
  readonly #options: Options;
  readonly #connection: Connection;

  constructor(options: Options = {}) {
    if (typeof options !== "object") throw new TypeError("Pass options: new Remem({ url, key }).");
    this.#options = options;
    this.#connection = new Connection(options);
  }

  /** A client for one end user's memories alone. */
  user(id: UserId): Remem {
    const isId = typeof id === "string" || typeof id === "bigint" || Number.isFinite(id);
    // Without the header a call would reach the store that all users share.
    if (!isId || !String(id).trim()) {
      throw new TypeError("A user's id must be text that isn't blank, or a number.");
    }
    const encoded = encodeURIComponent(String(id));
    const headers = { [USER_HEADER]: encoded, ...this.#options.headers };
    if (headers[USER_HEADER] !== encoded) {
      throw new TypeError("This client is bound to another user.");
    }
    return new Remem({ ...this.#options, headers });
  }

  /** The same client with more or less patience. */
  with({ timeoutMs, retries }: Pick<Options, "timeoutMs" | "retries">): Remem {
    const own = this.#options;
    return new Remem({
      ...own,
      timeoutMs: timeoutMs ?? own.timeoutMs,
      retries: retries ?? own.retries,
    });
  }

  /** Store a memory. With a `key` it replaces that key's value, and can be retried. */
  async remember(content: string, options: Fields<"RememberRequest", "content"> = {}) {
    const repeatable = Boolean(options.key) && !options.source_id;
    return this.#post<"Remembered">("memories/remember", { ...options, content }, repeatable);
  }

  /** Find the memories that bear on a question, best first. */
  async recall(query: string, options: Fields<"RecallRequest", "query"> = {}) {
    return this.#post<"Recalled">("memories/recall", { ...options, query }, true);
  }

  /** Get the `text` to put into a prompt. */
  async context(query?: string, options: Fields<"ContextRequest", "query"> = {}) {
    return this.#post<"ContextBlock">("memories/context", { ...options, query }, true);
  }

  /** Say whether a memory helped, best with the `query` that found it. */
  async feedback(id: string, signal: Schemas["Signal"], options: { query?: string } = {}) {
    const fields = { ...options, target_id: id, signal };
    return this.#post<"FeedbackReceipt">("memories/feedback", fields);
  }

  /** Search for whole memories, without teaching the ranking. */
  async search(query: string, options: Fields<"SearchRequest", "query"> = {}) {
    return this.#post<"SearchResults">("memories/search", { ...options, query }, true);
  }

  /** Go through the memories that pass the filters, newest first. */
  memories(options: Query<"list_memories"> = {}) {
    return this.#each<Schemas["Memory"]>("memories", "memories", options);
  }

  /** Fetch a memory, which strengthens it unless `include_archived` is set. */
  async get(id: string, options: Query<"get_memory"> = {}) {
    const path = `memories/${segment(id)}`;
    return this.#call<"Memory">({ method: "GET", path, fields: options, repeatable: true });
  }

  /** Change the given fields of a memory. */
  async update(id: string, fields: Fields<"MemoryUpdate">) {
    const path = `memories/${segment(id)}`;
    return this.#call<"Memory">({ method: "PATCH", path, fields, repeatable: true });
  }

  /** Archive a memory, or with `hard` erase it for good. */
  async delete(id: string, options: Query<"delete_memory"> = {}) {
    const path = `memories/${segment(id)}`;
    return this.#call<"Done">({ method: "DELETE", path, fields: options });
  }

  /** Bring a memory back from the archive. */
  async restore(id: string) {
    return this.#post<"Memory">(`memories/${segment(id)}/restore`, {});
  }

  /** Find all that bears on a topic. Nothing changes until its `ids` are passed to `erase`. */
  async previewForget(topic: string, options: Fields<"TopicRequest", "topic"> = {}) {
    return this.#post<"TopicPreview">("memories/forget/preview", { ...options, topic }, true);
  }

  /** Erase for good the `ids`, or all that passes the filters. Returns the count. */
  async erase(filters: Fields<"EraseRequest">): Promise<number> {
    for (const [name, value] of Object.entries(filters)) {
      // JSON would leave it out, which widens what is erased.
      if (value === undefined) throw new TypeError(`erase takes no undefined filter, as ${name}.`);
    }
    return (await this.#post<"ErasedMemories">("memories/erase", filters, filters.dry_run === true))
      .count;
  }

  /** Add messages to a thread, all or none. The same message and `id` again is a retry. */
  async append(
    threadId: string,
    messages: readonly object[],
    options: Fields<"AppendRequest", "messages"> = {},
  ) {
    if (!Array.isArray(messages)) {
      throw new TypeError('messages must be a list such as [{ role: "user", content: "Hi" }].');
    }
    const fields = { ...options, messages, message_ids: options.message_ids ?? messages.map(idOf) };
    const path = `threads/${segment(threadId)}/messages`;
    return (await this.#post<"AppendedMessages">(path, fields, true)).messages;
  }

  /** Get a thread, or its `last` few messages, as a history that model APIs accept. */
  async messages<M = Message>(threadId: string, options: Query<"list_messages"> = {}) {
    const path = `threads/${segment(threadId)}/messages`;
    const messages: M[] = [];
    for await (const message of this.#each<M>(path, "messages", options)) messages.push(message);
    return messages;
  }

  /** Erase a thread's last message and return it, or null if there is none. */
  async popMessage(threadId: string, options: Query<"pop_message"> = {}) {
    const call = { method: "POST", path: `threads/${segment(threadId)}/pop`, inUrl: true };
    return (await this.#call<"PoppedMessage">({ ...call, fields: options })).message;
  }

  /** Go through the threads, latest first. */
  threads(options: Query<"list_threads"> = {}) {
    return this.#each<Schemas["Thread"]>("threads", "threads", options);
  }

  /** Archive a thread, or with `hard` erase it for good. Returns the count of messages. */
  async deleteThread(threadId: string, options: Query<"delete_thread"> = {}): Promise<number> {
    const call = { method: "DELETE", path: `threads/${segment(threadId)}`, fields: options };
    return (await this.#call<"ThreadChanged">(call)).count;
  }

  /** Undo a thread's archiving. Returns the count of messages. */
  async restoreThread(threadId: string, options: Query<"restore_thread"> = {}): Promise<number> {
    const call = { method: "POST", path: `threads/${segment(threadId)}/restore`, inUrl: true };
    return (await this.#call<"ThreadChanged">({ ...call, fields: options })).count;
  }

  /** Go through the end users who have stored something. */
  users() {
    return this.#each<Schemas["User"]>("users", "users", {});
  }

  /** Erase for good all that is stored for an end user. Returns the count of memories. */
  async eraseUser(id: UserId, options: Query<"erase_bound_user"> = {}): Promise<number> {
    const call = { method: "DELETE", path: "users", fields: options, repeatable: options.dry_run };
    return (await this.user(id).#call<"ErasedUser">(call)).count;
  }

  /** Go through the records of an export. Saved as JSON Lines, they can be imported. */
  export(options: Query<"export_memories"> = {}) {
    const call = { method: "GET", path: "export", fields: options, repeatable: true };
    return this.#connection.jsonLines<{ type: string; [field: string]: unknown }>(call);
  }

  /** Go through the record of what `recall` and `context` gave, newest first. */
  recalls(options: Query<"list_recalls"> = {}) {
    return this.#each<Schemas["RecallRecord"]>("recalls", "recalls", options);
  }

  /** Call any other JSON route under /api/v1, as in `request("GET", "stats")`. */
  async request<T = Record<string, unknown>>(
    method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE",
    route: string,
    fields: object = {},
  ) {
    const path = route.replace(/^\//, "");
    return this.#connection.json<T>({ method, path, fields, repeatable: method === "GET" });
  }

  #call<Name extends keyof Schemas>(call: Call): Promise<Schemas[Name]> {
    return this.#connection.json(call);
  }

  #post<Name extends keyof Schemas>(path: string, fields: object, repeatable = false) {
    return this.#call<Name>({ method: "POST", path, fields, repeatable });
  }

  /** The entries of the list called `name`, page after page. */
  async *#each<T>(path: string, name: string, options: object): AsyncGenerator<T> {
    let position: object | undefined = {};
    while (position) {
      const fields = { ...options, limit: ALL, ...position };
      const call: Call = { method: "GET", path, fields, repeatable: true };
      const page = await this.#connection.json<Page & Record<string, T[]>>(call);
      yield* page[name] ?? [];
      position = nextPosition(page);
    }
  }
}

function nextPosition({ next_cursor, total = 0, limit = 0, offset = 0 }: Page): object | undefined {
  if (next_cursor) return { cursor: next_cursor, last: undefined };
  return next_cursor === undefined && offset + limit < total
    ? { offset: offset + limit }
    : undefined;
}

function segment(id: string): string {
  // fetch reads "." and ".." as steps in the path, even when they are escaped.
  if (typeof id !== "string" || /^\.{0,2}$/.test(id)) {
    throw new TypeError('An id must be a string other than "", "." and "..".');
  }
  return encodeURIComponent(id);
}

/** The message's own id, or else a new one, by which the server will know a retry. */
function idOf(message: { id?: unknown; type?: unknown } | null): string {
  const id = message?.type === "item_reference" ? undefined : message?.id;
  // The OpenAI Agents SDK gives a placeholder to items that didn't come from the Responses API.
  const isOwn = typeof id === "string" ? !/^(|__fake_id__)$/.test(id) : typeof id === "number";
  return isOwn ? String(id) : crypto.randomUUID();
}
