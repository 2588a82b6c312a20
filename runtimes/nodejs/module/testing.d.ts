import type { CallOptions, Content, Duration, Response, SendOptions } from "./index.js";

export interface FunctionOptions {
  keyed?: boolean;
  /** By default, the module's or the handler's own `alarm`. */
  alarm?: () => unknown;
  /**
   * `fission` by default, with a light `context.request` and no `context.response`. A `payload`
   * handler takes the payload, and returns a JSON value.
   */
  format?: "fission" | "fetch" | "node-http" | "payload";
}

export interface Call extends Content {
  readonly function: string;
  readonly key: string | undefined;
  readonly method: string;
  /** With the query. */
  readonly path: string;
  readonly headers: Record<string, string>;
  readonly dueAt: Date;
}

export interface Event extends Content {
  readonly topic: string;
  readonly contentType: string | undefined;
}

export interface StepRecord {
  readonly kind: "step" | "sleep" | "wait" | "child";
  readonly name: string;
  readonly state: Run["state"];
  readonly attempts: number;
  /** In milliseconds since 1970, like the next two. */
  readonly startedAt: number;
  readonly endedAt?: number;
  readonly until?: number;
  readonly result?: any;
  readonly error?: string;
  readonly timedOut?: boolean;
  /** A child's run id. */
  readonly child?: string;
}

export interface Run {
  readonly id: string;
  readonly state: "waiting" | "succeeded" | "failed" | "cancelled";
  readonly output: any;
  /** Why it has failed. */
  readonly cause: string | undefined;
  readonly steps: StepRecord[];
  signal(name: string, value?: unknown): Promise<void>;
  cancel(): Promise<void>;
  /** Resumes a failed run, with the code that is registered now. */
  retry(): Promise<void>;
}

/**
 * A node in memory, for unit tests. Each promise settles once all that is due has run. If a stored
 * call or an alarm fails, it is not tried again, and that promise rejects.
 */
export class Node {
  /** The virtual clock starts at `now`, or at the real time. `Date.now()` does not follow it. */
  constructor(options?: { now?: Date });
  readonly now: Date;

  /** `code` is a handler, or a module that exports one as its default. */
  function(name: string, code: object, options?: FunctionOptions): void;
  /** Registers a function that answers with this value, or with what it returns for the payload. */
  mock(name: string, answer?: ((payload: any) => unknown) | {} | null): void;
  /** `code` is a function of the input, or a module that exports one as its default. */
  workflow(name: string, code: object): void;

  /** As `call` of the module. What a handler has thrown is the error's `cause`. */
  call(name: string, payload?: unknown, options?: CallOptions): Promise<Response>;
  send(name: string, payload?: unknown, options?: SendOptions): Promise<void>;
  /** Starts a run, unless there is one with that id. */
  start(name: string, input?: unknown, options?: { id?: string }): Promise<Run>;
  run(name: string, id: string): Run;
  /** Moves the clock, and runs what falls due on the way, in order. */
  advance(length: Duration): Promise<void>;

  /** A key's committed fields. */
  state(name: string, key: string): Record<string, any>;
  alarm(name: string, key: string): Date | undefined;
  /** What a function has received. */
  calls(name: string): Call[];
  /** The committed sends, also those that are not yet due. */
  sent(name?: string): Call[];
  events(topic: string): Event[];
}
