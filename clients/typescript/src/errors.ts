/** The base of all that a call to the server throws. */
export class RememError extends Error {
  override name = this.constructor.name;
}

/** No answer came. The message says whether the call may have taken effect. */
export class Unreachable extends RememError {}

/** An answer other than success. With a 422, `errors` has the messages by field. */
export class Refused extends RememError {
  constructor(
    readonly detail: string,
    readonly status: number,
    readonly errors: Record<string, string[]> = {},
  ) {
    super(detail);
  }
}

/** The key is unknown or revoked. */
export class Unauthenticated extends Refused {}

/** The key lacks the role or the grant. */
export class Forbidden extends Refused {}

/** There is no such thing, or the key isn't granted its namespace. */
export class NotFound extends Refused {}

/** It conflicts with the current state. */
export class Conflict extends Refused {}

/** A value is wrong, or over a limit. */
export class Invalid extends Refused {}

/** The key was still over its rate limit after the last retry. */
export class RateLimited extends Refused {}

/** The server's database or embedder is away, or a proxy can't reach the server. */
export class Unavailable extends Refused {}
