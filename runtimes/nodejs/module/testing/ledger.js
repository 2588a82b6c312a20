// The stand-in's functions, keys, stored calls and runs, and the commits that change them.
"use strict";

const { errorFor } = require("../errors.js");
const { callStorage } = require("../listener.js");
const { Turn } = require("../turn/turn.js");
const { Response } = require("../values.js");
const { Agenda } = require("./agenda.js");
const { Key } = require("./key.js");
const { Call, Event, NO_CONTENT, Refusal, answerOfRefusal } = require("./messages.js");
const { listenerOf } = require("./protocol.js");
const { StoredRun } = require("./stored-run.js");

/**
 * @typedef {object} Registered
 * @property {(call: Call, onHead: () => void) => Promise<Response>} [serve] unless it is a workflow
 * @property {(input: any) => unknown} [main] a workflow's
 * @property {boolean} [isKeyed]
 * @property {() => unknown} [alarm]
 */
/**
 * @typedef {object} StoredCall
 * @property {string} callId
 * @property {string} state
 * @property {Response} [answer]
 * @property {() => void} cancel
 */
/** @typedef {{isStored: boolean, idempotencyKey?: string}} Delivery */

class Ledger {
  /** @type {Map<string, Registered>} */
  functions = new Map();
  /** @type {Call[]} */
  received = [];
  /** @type {Call[]} */
  sent = [];
  /** @type {Event[]} */
  events = [];
  /** @type {Map<string, StoredCall>} by id */
  stored = new Map();
  /** @type {WeakMap<object, unknown>} what a handler threw, by the answer that stands for it */
  thrown = new WeakMap();
  /** @type {Map<string, Key>} by function and key, like the next */
  #keys = new Map();
  /** @type {Map<string, StoredRun>} */
  #runs = new Map();
  /** @type {Map<string, StoredCall>} by function and idempotency key */
  #repeats = new Map();
  /** @type {Map<string, {call: Call, answer: Response}>} of turns, likewise */
  #answered = new Map();

  /** @param {number} now */
  constructor(now) {
    this.agenda = new Agenda(now);
  }

  /**
   * Runs code whose requests reach the stand-in.
   * @template T
   * @param {Record<string, string>} headers
   * @param {Turn | StoredRun | undefined} owner
   * @param {() => T} work
   */
  within(headers, owner, work) {
    const standIn = listenerOf(this, owner instanceof StoredRun ? owner : undefined);
    const scope = owner instanceof Turn ? owner : undefined;
    return callStorage().run({ headers, scope, standIn }, work);
  }

  /** @type {(name: string, id: string) => Key} */
  key(name, id) {
    const key =
      this.#keys.get(`${name}/${id}`) ?? new Key(id, this.agenda, () => this.#ring(name, id));
    this.#keys.set(`${name}/${id}`, key);
    return key;
  }

  /** @type {(name: string, id: string) => StoredRun | undefined} */
  findRun(name, id) {
    return this.#runs.get(`${name.split(":")[0]}/${id}`);
  }

  /** @type {(name: string, id: string) => StoredRun} */
  run(name, id) {
    const run = this.findRun(name, id);
    if (!run) throw new Refusal(404, "not_found", `workflow '${name}' has no run '${id}'`);
    return run;
  }

  /** @param {Pick<Call, "function" | "key">} call */
  receiverOf({ function: name, key }) {
    const receiver = this.functions.get(name);
    if (!receiver) {
      const advice = "Register it with the stand-in's function(), workflow() or mock()";
      throw new Refusal(404, "not_found", `there is no function '${name}'. ${advice}`);
    }
    if (receiver.isKeyed && key === undefined)
      throw new Refusal(400, "bad_request", `function '${name}' is keyed. Give the option key`);
    return receiver;
  }

  /** @type {(call: Call, delivery: Delivery) => Promise<Response>} */
  async call(call, delivery) {
    const { serve, isKeyed } = this.receiverOf(call);
    /** @type {(onHead: () => void) => Promise<Response>} */
    const handle = async (onHead) => {
      this.received.push(call);
      return /** @type {NonNullable<typeof serve>} */ (serve)(call, onHead);
    };
    if (!isKeyed) return this.#guard(this.within(call.headers, undefined, () => handle(() => {})));
    return this.#turn("call", call, handle, delivery);
  }

  /** @type {(call: Call, idempotencyKey?: string) => StoredCall} */
  store(call, idempotencyKey) {
    const { main } = this.receiverOf(call);
    const repeat = `${call.function}/${idempotencyKey}`;
    const run = call.key === undefined ? undefined : this.findRun(call.function, call.key);
    const earlier = run ?? this.#repeats.get(repeat);
    if (earlier) return earlier;
    const callId = (this.stored.size + 1).toString(16).padStart(32, "0");
    const stored = main ? this.#storeRun(call, callId) : this.#storeCall(call, callId);
    this.stored.set(callId, stored);
    if (idempotencyKey !== undefined) this.#repeats.set(repeat, stored);
    return stored;
  }

  /**
   * @param {Key} key
   * @param {Record<string, any>} changes as X-Troupe-Changes has them
   * @param {StoredRun} [run] the one whose turn it is
   */
  commit(key, changes, run) {
    const { send = [], publish = [], signal = [], children = [], cancelChildren = [] } = changes;
    const { now } = this.agenda;
    try {
      for (const { function: name, key } of send)
        this.receiverOf({ function: name.split(":")[0], key });
      for (const { function: name, id } of children) {
        if (!this.receiverOf({ function: name.split(":")[0], key: id }).main)
          throw new Error(`function '${name}' is no workflow, and so cannot be a child`);
      }
    } catch (error) {
      throw new Refusal(500, "turn_failed", /** @type {Error} */ (error).message);
    }
    key.commit(changes);
    for (const { body, delay = 0, idempotencyKey, ...parts } of send) {
      const call = new Call({ ...parts, body: Buffer.from(body, "base64") }, now + delay);
      this.send(call, idempotencyKey);
    }
    for (const { topic, contentType, body } of publish)
      this.events.push(new Event(topic, contentType, Buffer.from(body, "base64")));
    for (const { function: name, id, name: signalName, value } of signal) {
      const receiver = this.findRun(name, id);
      if (receiver?.hasEnded === false) receiver.signal(signalName, value);
    }
    for (const { function: name, id, input } of children) {
      this.store(new Call({ function: name, key: id, body: Buffer.from(input) }, now));
      if (run) this.run(name, id).serveParent(run);
    }
    for (const { function: name, id } of cancelChildren) {
      const child = this.findRun(name, id);
      if (child?.state === "waiting") child.cancel();
    }
  }

  /** @type {(call: Call, idempotencyKey?: string) => StoredCall} */
  send(call, idempotencyKey) {
    const count = this.stored.size;
    const stored = this.store(call, idempotencyKey);
    if (this.stored.size > count) this.sent.push(call);
    return stored;
  }

  /** @type {(call: Call, callId: string) => StoredRun} */
  #storeRun(call, callId) {
    const run = new StoredRun(this, call, callId);
    this.#runs.set(`${call.function}/${run.id}`, run);
    this.received.push(call);
    return run;
  }

  /** @type {(call: Call, callId: string) => StoredCall} */
  #storeCall(call, callId) {
    const attempt = async () => {
      stored.answer = await this.call(call, { isStored: true }).catch(answerOfRefusal);
      stored.state = stored.answer.status < 300 ? "succeeded" : "failed";
      this.#raise(`stored call to '${call.function}'`, stored.answer);
    };
    /** @type {StoredCall} */
    const stored = {
      callId,
      state: "waiting",
      cancel: () => {
        if (!this.agenda.drop(attempt)) throw new Refusal(409, "conflict", "the call has ended");
        stored.state = "cancelled";
      },
    };
    this.agenda.plan(attempt, call.dueAt.getTime());
    return stored;
  }

  /** @type {(name: string, key: string) => Promise<void>} */
  async #ring(name, key) {
    const { alarm } = this.receiverOf({ function: name, key });
    async function handle() {
      if (!alarm)
        throw new Error("the function has no alarm(). Export it, or give the option alarm");
      await alarm();
      return NO_CONTENT;
    }
    const call = new Call({ function: name, key, body: Buffer.alloc(0) }, this.agenda.now);
    this.#raise(
      `alarm of '${name}/${key}'`,
      await this.#turn("alarm", call, handle, { isStored: true }).catch(answerOfRefusal),
    );
  }

  /**
   * @param {"call" | "alarm"} type
   * @param {Call} call
   * @param {(onHead: () => void) => Promise<Response>} handle
   * @param {Delivery} delivery
   */
  async #turn(type, call, handle, { isStored, idempotencyKey }) {
    const link = `${call.function}/${encodeURIComponent(String(call.key))}`;
    const waiting = call.headers["x-troupe-chain"]?.split(" ") ?? [];
    if (waiting.includes(link)) {
      const cycle = [...waiting.slice(waiting.indexOf(link)), link].join(" -> ");
      throw new Refusal(508, "call_cycle", `the calls form a cycle: ${decodeURIComponent(cycle)}`);
    }
    const headers = { ...call.headers, "x-troupe-chain": [...waiting, link].join(" ") };
    const key = this.key(call.function, String(call.key));
    return key.takeTurn(type, async (header) => {
      const repeat = `${call.function}/${idempotencyKey}`;
      const earlier = idempotencyKey !== undefined && this.#answered.get(repeat);
      if (earlier) {
        if (isRepeat(call, earlier.call)) return earlier.answer;
        throw new Refusal(422, "key_reused", "this Idempotency-Key was used for another request");
      }
      const turn = new Turn(header, () => this.agenda.now);
      let changes = "";
      function end() {
        changes ||= turn.encodeChanges();
        turn.end();
      }
      const answer = await this.#guard(this.within(headers, turn, () => handle(end)));
      end();
      if (answer.status >= (isStored ? 300 : 500)) return answer;
      if (changes) this.commit(key, JSON.parse(changes));
      if (idempotencyKey !== undefined) this.#answered.set(repeat, { call, answer });
      return answer;
    });
  }

  /** @param {Promise<Response>} answering */
  async #guard(answering) {
    try {
      return await answering;
    } catch (error) {
      const answer = new Response(500, {}, Buffer.from("Internal server error"));
      this.thrown.set(answer, error);
      return answer;
    }
  }

  /**
   * A node would try again, but a test should not miss the failure.
   * @type {(action: string, answer: Response) => void}
   */
  #raise(action, answer) {
    if (answer.status >= 300) throw errorFor(action, answer);
  }
}

/** @type {(call: Call, first: Call) => boolean} */
const isRepeat = ({ key, method, path, body }, first) =>
  key === first.key && method === first.method && path === first.path && body.equals(first.body);

module.exports = { Ledger };
