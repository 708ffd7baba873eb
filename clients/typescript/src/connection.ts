// Sending one request: its address and headers, its retries, and its errors.

import * as errors from "./errors.js";

export interface Options {
  /** By default REMEM_SERVER_URL, or else http://127.0.0.1:4545. */
  url?: string;
  /** By default REMEM_API_KEY. */
  key?: string;
  /** The client's scope, such as a project. Writes go there. */
  namespace?: string;
  /** How long to wait for each answer. By default two minutes. */
  timeoutMs?: number;
  /** How many further attempts a call may make. By default 3. */
  retries?: number;
  headers?: Record<string, string>;
  fetch?: typeof fetch;
}

export interface Call {
  method: string;
  path: string;
  /** They go into the URL for GET and DELETE, and otherwise into the body. */
  fields?: object;
  inUrl?: boolean;
  /** Whether sending it twice leaves what sending it once does, and gets as good an answer. */
  repeatable?: boolean;
}

const DEFAULT_URL = "http://127.0.0.1:4545";
const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 30_000;
// With these, nothing has reached the server.
const UNSENT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$/;
const BY_STATUS: Record<number, typeof errors.Refused> = {
  400: errors.Invalid,
  401: errors.Unauthenticated,
  403: errors.Forbidden,
  404: errors.NotFound,
  409: errors.Conflict,
  413: errors.Invalid,
  422: errors.Invalid,
  429: errors.RateLimited,
  502: errors.Unavailable,
  503: errors.Unavailable,
  504: errors.Unavailable,
};

export class Connection {
  readonly #url: string;
  readonly #headers: Headers;
  readonly #options: Options;

  constructor(options: Options) {
    const env = globalThis.process?.env ?? {};
    this.#options = options;
    this.#url = checkedUrl(options.url || env.REMEM_SERVER_URL || DEFAULT_URL);
    this.#headers = new Headers(options.headers);
    // In a header of its own, which leaves Authorization to a proxy's login.
    this.#headers.set("X-API-Key", checkedKey(options.key ?? env.REMEM_API_KEY));
    this.#headers.set("Content-Type", "application/json");
    if (options.namespace !== undefined) this.#headers.set("X-Remem-Namespace", options.namespace);
  }

  json<T>(call: Call): Promise<T> {
    return this.#send(call, "application/json", async (answer) => (await answer.json()) as T);
  }

  /** The records of an answer in JSON Lines, as they arrive. */
  async *jsonLines<T>(call: Call): AsyncGenerator<T> {
    const body = await this.#send(call, "application/x-ndjson", async (answer) => answer.body);
    let rest = "";
    try {
      for await (const text of body?.pipeThrough(new TextDecoderStream()) ?? []) {
        const lines = text.split("\n");
        lines[0] = rest + lines[0];
        rest = lines.pop() ?? "";
        for (const line of lines) yield JSON.parse(line);
      }
      if (rest) throw new Error("The last line is incomplete.");
    } catch (cause) {
      throw new errors.Unreachable(`The export from ${this.#url} broke off.`, { cause });
    }
  }

  async #send<T>(call: Call, type: string, read: (answer: Response) => Promise<T>): Promise<T> {
    const { retries = 3, timeoutMs = 120_000, fetch: send = fetch } = this.#options;
    const { url, body } = encoded(call, this.#url);
    // Following a redirect would hand the key to another host.
    const init = { method: call.method, headers: this.#headers, body, redirect: "manual" } as const;

    for (let attempt = 0; ; attempt++) {
      let failure: errors.RememError;
      let again = call.repeatable;
      let pause = FIRST_PAUSE_MS * 2 ** attempt * (0.5 + Math.random() / 2);
      const deadline = new AbortController();
      const timer = setTimeout(() => deadline.abort(new Error("timed out")), timeoutMs);
      try {
        const answer = await send(url, { ...init, signal: deadline.signal });
        const isRemems = answer.headers.get("Content-Type")?.startsWith(type);
        if (answer.ok && isRemems) return await read(answer);
        failure = await this.#refusal(answer);
        // A 503 may come from a commit whose outcome the server itself doesn't know.
        again = answer.status === 429 || (again && failure instanceof errors.Unavailable);
        pause += 1000 * (Number(answer.headers.get("Retry-After")) || 0);
      } catch (cause) {
        const reason = reasonOf(cause);
        again ||= UNSENT.test(reason);
        const message = UNSENT.test(reason)
          ? `No server answers at ${this.#url} (${reason}). Is \`remem serve\` running there?`
          : `The call to ${this.#url} got no answer (${reason}). It may have taken effect.`;
        failure = new errors.Unreachable(message, { cause });
      } finally {
        clearTimeout(timer);
      }
      if (!again || attempt >= retries) throw failure;
      await new Promise((resume) => setTimeout(resume, Math.min(pause, LONGEST_PAUSE_MS)));
    }
  }

  async #refusal(answer: Response): Promise<errors.Refused> {
    const Kind = BY_STATUS[answer.status] ?? errors.Refused;
    const body = (await answer.json().catch(() => null)) as Partial<errors.Refused> | null;
    if (typeof body?.detail === "string") return new Kind(body.detail, answer.status, body.errors);

    const location = answer.headers.get("Location");
    const advice = location
      ? `It redirects to ${location}, so check the URL.`
      : "Check the URL, and any proxy on the way.";
    const detail = `${this.#url} answers ${answer.status}, and not as Remem does. ${advice}`;
    // Another program's 404 says nothing of a memory.
    return new (Kind === errors.NotFound ? errors.Refused : Kind)(detail, answer.status);
  }
}

function encoded({ method, path, fields = {}, inUrl }: Call, base: string) {
  const url = new URL(`${base}/api/v1/${path}`);
  if (!inUrl && method !== "GET" && method !== "DELETE") {
    return { url, body: JSON.stringify(fields) };
  }
  for (const [name, value] of Object.entries(fields)) {
    if (value === undefined || value === null) continue;
    // As JSON, a tag may hold the comma that would otherwise separate two.
    for (const each of name === "namespace" ? [value].flat() : [value]) {
      const plain = each instanceof Date ? each.toISOString() : each;
      url.searchParams.append(name, typeof plain === "string" ? plain : JSON.stringify(plain));
    }
  }
  return { url, body: undefined };
}

/** Node's fetch throws "fetch failed", and has the system's error code in its `cause`. */
function reasonOf(error: unknown): string {
  const { cause, message } = error as { cause?: { code?: string }; message?: string };
  return cause?.code ?? message ?? String(error);
}

function checkedUrl(text: string): string {
  const trimmed = text.trim().replace(/(\/api\/v1|\/mcp)?\/?$/, "");
  const url = URL.canParse(trimmed) ? new URL(trimmed) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.search || url.hash || url.username) {
    // The message doesn't quote it, as it may be a key that was passed in its place.
    throw new TypeError(`The server's URL must be like ${DEFAULT_URL}.`);
  }
  return trimmed;
}

function checkedKey(text = ""): string {
  const key = text.trim();
  if (!key) {
    throw new TypeError("Pass a key, or set REMEM_API_KEY. `remem keys create NAME` makes one.");
  }
  if (!/^[ -~]+$/.test(key)) {
    throw new TypeError("The key has a character that no key has. Copy it again.");
  }
  return key;
}
