/** Seconds, or text such as `"90s"` and `"12h"`. */
export type Duration = number | string;

export type QueryValue = string | number | bigint | boolean;
/** `undefined` and `null` are left out, and an array repeats its name. */
export type Query =
  Record<string, QueryValue | QueryValue[] | null | undefined> | Iterable<[string, QueryValue]>;
export type RequestHeaders =
  Record<string, string | number | string[] | undefined> | Iterable<[string, string]>;

export interface CallOptions {
  /** The key of a keyed function, or the id of a workflow's run. */
  key?: string;
  /** With `key`, a repeat gets the first committed answer, so a lost answer is asked for again. */
  idempotencyKey?: string;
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

/**
 * Stores a call, which the node then makes at least once. In a turn or a workflow it is stored with
 * the commit, and the receipt's members throw.
 */
export function send(name: string, payload?: unknown, options?: SendOptions): Promise<Receipt>;

/**
 * Stores an event for each trigger of a built-in topic, and gives how many there are. In a turn or
 * a workflow it is stored with the commit, and gives `undefined`.
 */
export function publish(
  topic: string,
  payload?: unknown,
  options?: PublishOptions,
): Promise<number | undefined>;

/** Gives a run a value for its `waitFor`. In a turn or a workflow, this goes with the commit. */
export function signal(
  workflow: string,
  runId: string,
  name: string,
  value?: unknown,
  options?: { timeout?: number },
): Promise<void>;

export class Receipt {
  /** Makes a receipt again from its `location`, in any worker of the sender. */
  constructor(location: string);
  readonly id: string;
  readonly location: string;
  /** Only in what a `send` to a workflow gives. */
  readonly runId: string | undefined;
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

/** The key that a keyed function is serving. Its changes are committed with an answer below 500. */
export const actor: {
  readonly key: string;
  /** The key's fields, each a JSON value of up to 1 MiB. */
  readonly state: {
    /** Gives a copy, so a change counts only once it is `set`. */
    get<T = any>(name: string): Promise<T | undefined>;
    get<T = any>(name: string, fallback: T): Promise<T>;
    set(name: string, value: unknown): void;
    delete(name: string): void;
    /** Deletes all fields, and leaves the alarm. */
    clear(): void;
    /** The names that begin with `prefix`, in the order of their bytes. */
    keys(prefix?: string): Promise<string[]>;
    entries<T = any>(prefix?: string): Promise<[string, T][]>;
  };
  /** When the alarm is due. It is not set in the alarm's own turn. */
  readonly alarm: Date | undefined;
  /** Has the exported `alarm` called for this key, within 366 days. It replaces an earlier one. */
  setAlarm(when: Duration | Date): void;
  cancelAlarm(): void;
  /** Deletes the key this long after its last change, in place of `--key-ttl`. 0 is never. */
  expireIn(length: Duration): void;
};

export interface StepOptions {
  /** Attempts after the first. 3 by default. */
  retries?: number;
  /** The first pause, 1 s by default. It doubles each time, up to an hour. */
  backoff?: Duration;
}

export interface WaitOptions<Fallback> {
  timeout?: Duration | Date;
  /** What the wait gives at its timeout. */
  default?: Fallback;
}

/**
 * The run that a workflow is serving. To resume, the code runs again from the top, and operations
 * that have ended give what they gave before. So outside its steps, it must do the same each time,
 * and await nothing but these operations. `Promise.all`, `allSettled`, `race` and `any` work on them.
 */
export const workflow: {
  readonly id: string;
  /** In a step: an idempotency key that is the same in each of its attempts. */
  readonly stepKey: string;
  /**
   * Runs `work` until it succeeds, and never again once its result is stored. Gives that result as
   * it comes back from JSON. Rejects with a `StepError` after the last attempt.
   */
  step<T>(name: string, work: () => T, options?: StepOptions): Promise<Awaited<T>>;
  /** Holds no worker meanwhile. */
  sleep(length: Duration | Date): Promise<void>;
  /** Gives the value of the next signal of that name, which may have come before. */
  waitFor<T = any, Fallback = undefined>(
    name: string,
    options?: WaitOptions<Fallback>,
  ): Promise<T | Fallback>;
  /** Runs another workflow, and gives its output. Rejects with a `ChildError`. */
  child<T = any>(name: string, input?: unknown): Promise<T>;
  readonly Cancelled: typeof Cancelled;
  readonly ChildError: typeof ChildError;
  readonly PermanentError: typeof PermanentError;
  readonly StepError: typeof StepError;
};

export class TroupeError extends Error {
  constructor(message: string, code: string);
  /**
   * `not_configured`, `not_sent`, `answer_lost`, `timeout`, `in_turn`, `turn_ended`, `in_step` or
   * `outside_step`, or a subclass's.
   */
  readonly code: string;
}

/** A status of 400 or more. `code` is the node's, or `function_status` if the function chose. */
export class ResponseError extends TroupeError {
  constructor(message: string, code: string, response: Response);
  readonly response: Response;
}

/** A key's version is not the one that `ifVersion` named. */
export class VersionConflictError extends ResponseError {}

/** A step has run out of attempts. Its `code` is `step_failed`. */
export class StepError extends TroupeError {
  constructor(step: string, attempts: number, error: string);
  readonly step: string;
  readonly attempts: number;
  /** What the last attempt threw, as `Type: message`. */
  readonly error: string;
}

/** Its `code` is `child_failed` or `child_cancelled`. */
export class ChildError extends TroupeError {
  constructor(workflow: string, runId: string, error: string | undefined);
  readonly workflow: string;
  readonly runId: string;
  /** The cause of the child's failure. */
  readonly error: string | undefined;
}

/** Throw it in a step that is not to be tried again. */
export class PermanentError extends Error {}

/**
 * What each open operation rejects with, once, when its run is cancelled. Clean-up may run further
 * operations, and should then throw it again, or else the run succeeds.
 */
export class Cancelled extends Error {}
