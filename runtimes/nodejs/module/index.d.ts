/** Seconds, or text such as `"90s"` and `"12h"`. */
export type Duration = number | string;

export type QueryValue = string | number | bigint | boolean;
/** `undefined` and `null` are left out, and an array repeats its name. */
export type Query =
  Record<string, QueryValue | QueryValue[] | null | undefined> | Iterable<[string, QueryValue]>;
export type RequestHeaders =
  Record<string, string | number | string[] | undefined> | Iterable<[string, string]>;

export interface CallOptions {
  /** `POST` by default. */
  method?: string;
  path?: string;
  query?: Query;
  headers?: RequestHeaders;
  /** In seconds. By default, a call waits as long as its function's own timeout allows. */
  timeout?: number;
}

export interface SendOptions extends CallOptions {
  delay?: Duration;
  /** Sends with the same key store one call between them. */
  idempotencyKey?: string;
  /** In seconds, for storing the call. 30 by default. */
  timeout?: number;
}

export interface PublishOptions {
  contentType?: string;
  /** In seconds. 30 by default. */
  timeout?: number;
}

export interface Content {
  /** A `Buffer`. */
  readonly body: Uint8Array;
  readonly text: string;
  /** An integer beyond ±(2⁵³ − 1) is a `BigInt`. */
  json<T = any>(): T;
}

export interface Response extends Content {
  readonly status: number;
  /** With names in lower case. Only `set-cookie` is an array. */
  readonly headers: Record<string, string | string[] | undefined>;
}

export interface Entry extends Content {
  readonly version: number;
}

/**
 * Calls a function of this namespace, at most once. Bytes go as they are, and any other payload as
 * JSON. Rejects with a `ResponseError` for a status of 400 or more.
 */
export function call(name: string, payload?: unknown, options?: CallOptions): Promise<Response>;

/** Stores a call, which the node then makes at least once. */
export function send(name: string, payload?: unknown, options?: SendOptions): Promise<Receipt>;

/** Stores an event for each trigger of a built-in topic, and gives how many there are. */
export function publish(
  topic: string,
  payload?: unknown,
  options?: PublishOptions,
): Promise<number>;

export class Receipt {
  /** Makes a receipt again from its `location`, in any worker of the sender. */
  constructor(location: string);
  readonly id: string;
  readonly location: string;
  /** Whether the call has ended, in any way. */
  done(): Promise<boolean>;
  /** Waits up to `timeout` seconds (30) for the call's end, and then acts as `call` does. */
  result(options?: { timeout?: number }): Promise<Response>;
  /** Allows no further attempt. `running` means that one is under way, and may yet succeed. */
  cancel(): Promise<"cancelled" | "running" | "ended">;
}

/** The function's key-value store. */
export const state: {
  /** Gives `undefined` if the key is absent or has expired. */
  get(key: string): Promise<Entry | undefined>;
  /**
   * Stores bytes as they are and any other value as JSON, and gives the new version. Rejects with a
   * `VersionConflictError` unless the key has `ifVersion`, where 0 means that it is absent.
   */
  set(
    key: string,
    value: unknown,
    options?: { ttl?: Duration; ifVersion?: number },
  ): Promise<number>;
  /** Without `ifVersion`, an absent key is no error. */
  delete(key: string, options?: { ifVersion?: number }): Promise<void>;
  /** All keys that begin with `prefix`, in order. */
  list(prefix?: string): Promise<string[]>;
};

export class TroupeError extends Error {
  constructor(message: string, code: string);
  /** `not_configured`, `not_sent`, `answer_lost` or `timeout`, or a `ResponseError`'s. */
  readonly code: string;
}

/** A status of 400 or more. `code` is the node's, or `function_status` if the function chose. */
export class ResponseError extends TroupeError {
  constructor(message: string, code: string, response: Response);
  readonly response: Response;
}

/** A key's version is not the one that `ifVersion` named. */
export class VersionConflictError extends ResponseError {}
