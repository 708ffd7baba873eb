export { type Message, Remem, type Schemas, type UserId } from "./client.js";
export type { Options } from "./connection.js";
export * from "./errors.js";
