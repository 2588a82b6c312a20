// Seeded workflows with nested races, whose attempts are cut off at random checkpoints.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import path from "node:path";
import { test } from "node:test";
import { PermanentError, workflow } from "troupe";

const require = createRequire(import.meta.url);
const inner = (file) => require(path.join(path.dirname(require.resolve("troupe")), file));
const { callStorage } = inner("listener.js");
const { Response } = inner("values.js");
const { serveRun } = inner("workflow/serve.js");

const SEEDS = Number(process.env.SEEDS ?? 150);

/** Gives integers below a bound. */
function randomFrom(seed) {
  return (bound) => ((seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) >>> 8) % bound;
}

/** Gives a function of `act`, which begins a step. It returns all that it has seen, as text. */
function program(random, depth, name) {
  const kind = depth === 0 ? random(4) : 4 + random(7);
  const [length, signal] = [1 + random(3), `s${random(2)}`];
  if (kind < 2) return (act) => act(name);
  if (kind === 2) return () => workflow.sleep(length).then(() => name);
  if (kind === 3) return () => workflow.waitFor(signal, { timeout: length, default: name });
  const parts = [0, 1, 2].map((index) => program(random, random(depth), `${name}.${index}`));
  const [first, second, third] = parts;
  if (kind < 6)
    return async (act) => `${await first(act)} ${await second(act)} ${await third(act)}`;
  if (kind === 6) return (act) => first(act).catch(() => second(act));
  const join = ["all", "allSettled", "race", "any"][kind - 7];
  return (act) => Promise[join](parts.map((part) => part(act))).then(JSON.stringify);
}

async function simulate(seed) {
  const random = randomFrom(seed);
  const code = program(random, 5, "p");
  const fields = {};
  let [now, signals, retries] = [0, 0, 0];
  /** What the code had seen when it last committed, which each later replay must see first. */
  let committed = [];
  const finished = (name) =>
    Object.values(fields)
      .map((text) => JSON.parse(text))
      .some((record) => record.name === name && record.state === "succeeded");

  for (let attempt = 1; attempt < 2000; attempt++) {
    const [seen, faults] = [[], []];
    let isLive = true;
    const isRetry = "failure" in fields;
    function commit({ set, delete: deleted = [] }) {
      const shared = Math.min(seen.length, committed.length);
      if (!isRetry) assert.deepEqual(seen.slice(0, shared), committed.slice(0, shared));
      for (const name of deleted) delete fields[name];
      Object.assign(fields, set);
      committed = [...seen];
    }
    function work(name) {
      if (isLive && finished(name)) faults.push(`${name} ran again`);
      if (random(16) === 0) throw new Error(name);
      return slowly(name);
    }
    async function slowly(name) {
      for (let turns = random(4); turns > 0; turns--) await new Promise(setImmediate);
      if (random(4) === 0) throw new (random(2) ? Error : PermanentError)(name);
      return name;
    }
    async function act(name) {
      seen.push(`begin ${name}`);
      const result = await workflow
        .step(name, () => work(name), { retries: 1 })
        .finally(() => seen.push(`end ${name}`));
      if (result !== name) faults.push(`${name} got ${result}`);
      return result;
    }
    async function exchange(_, body) {
      await new Promise(setImmediate);
      const fate = random(8);
      if (fate !== 0) commit(JSON.parse(body));
      isLive = fate > 1;
      return new Response(isLive ? 204 : 409, {}, Buffer.alloc(0));
    }
    const call = { headers: {}, standIn: { url: "http://test", token: "", exchange } };
    const turn = {
      type: "run",
      key: "r",
      version: `${attempt}`,
      fields: { ...fields },
      complete: true,
    };
    const host = { now: () => now, wakeAt() {}, placeOf: () => "", log() {} };
    const answer = await callStorage()
      .run(call, () => serveRun(() => code(act), turn, { text: "" }, host))
      .catch((error) => assert.equal(error.response?.status, 409, error));
    isLive = false;
    assert.deepEqual(faults, []);
    if (!answer || random(8) === 0) continue;

    const { run, ...changes } = JSON.parse(answer.changes);
    commit(changes);
    assert.doesNotMatch(run.cause ?? "", /another path/);
    if (run.state === "failed" && retries++ < 3) continue;
    if (run.state !== "waiting") return run.state;
    assert.ok(run.until > now, "the run has paused for nothing");
    const event = random(12);
    if (event === 0) fields.cancel = JSON.stringify({ at: now });
    if (event < 4) {
      const signal = { name: `s${random(2)}`, value: ++signals, at: now };
      fields[`signal/${String(signals).padStart(20, "0")}`] = JSON.stringify(signal);
    }
    now = event % 2 ? now + random(4000) : run.until;
  }
  assert.fail("the run never ended");
}

test("each replay sees what was committed before, and no finished step runs again", async () => {
  const ends = new Set();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const fail = (cause) => Promise.reject(new Error(`with seed ${seed}`, { cause }));
    ends.add(await simulate(seed).catch(fail));
  }
  assert.deepEqual([...ends].sort(), ["cancelled", "failed", "succeeded"]);
});
