// The workflows of the tests. flows.py has the same, and harness/workflows.py starts them.

import { execFileSync } from "node:child_process";
import { get } from "node:http";
import { text } from "node:stream/consumers";
import { Cancelled, ChildError, PermanentError, StepError, send, signal, workflow } from "troupe";

const RELEASE = 1;
const HOUR = 3600;

const read = (url) =>
  new Promise((resolve, reject) => get(url, (answer) => resolve(text(answer))).on("error", reject));

class Flows {
  constructor(order) {
    this.order = order;
  }

  // The verdict of the test's gate of that name, or the name if there is no such gate.
  ask(name, fetch = read) {
    const gate = this.order.gates[name];
    return gate ? fetch(`${gate}?note=${RELEASE}`) : name;
  }

  // Outside a step, a workflow may await nothing but its own operations.
  askBlocking(name) {
    const options = ["--disable", "--silent", "--noproxy", "*"];
    return this.ask(name, (url) => execFileSync("curl", [...options, url], { encoding: "utf8" }));
  }

  async act(name) {
    await read(`${this.order.log}?note=${name}&worker=${workflow.stepKey}`);
    const verdict = await this.ask(name);
    if (verdict === "fail") throw new Error("not now");
    if (verdict === "refuse") throw new PermanentError("never");
    return verdict;
  }

  step(name, options) {
    return workflow.step(name, () => this.act(name), options);
  }

  startChild(flow) {
    return workflow.child(this.order.function, { ...this.order, flow });
  }

  async notify() {
    await send("mailer", { run: workflow.id }, { delay: HOUR });
    return this.act("notify");
  }

  charge() {
    return this.step("charge", this.order.options);
  }

  async purchase() {
    return [await this.step("reserve"), await this.charge(), await this.step("ship")];
  }

  async approval() {
    const reserved = await this.step("reserve");
    const approved = await workflow.waitFor("approved");
    return [reserved, approved, await this.step("ship"), RELEASE];
  }

  async nap() {
    const before = await this.step("before");
    await workflow.sleep(this.order.seconds);
    return [before, await this.step("after")];
  }

  async deadline() {
    const options = { timeout: this.order.seconds, default: "late" };
    return [await workflow.waitFor("approved", options), await workflow.waitFor("go")];
  }

  async votes() {
    await this.step("open");
    const values = [];
    for (const name of ["close", "vote", "vote", "vote"]) values.push(await workflow.waitFor(name));
    return values;
  }

  async fork() {
    const both = await Promise.all([this.step("left"), this.step("right")]);
    return [...both, await this.step("join")];
  }

  lanes() {
    const lane = async (name) => [await workflow.waitFor(name), await this.step(name)];
    return Promise.all([lane("left"), lane("right")]);
  }

  // Python has no such race.
  async race() {
    const winner = await Promise.race([workflow.waitFor("left"), workflow.waitFor("right")]);
    await this.step(winner);
    await workflow.waitFor("go");
    return winner;
  }

  async parent() {
    return [await this.step("first"), await this.startChild(this.order.child)];
  }

  async forgiving() {
    let outcome;
    try {
      outcome = await (this.order.child ? this.startChild("charge") : this.charge());
    } catch (error) {
      if (!(error instanceof StepError || error instanceof ChildError)) throw error;
      outcome = error.code;
    }
    await workflow.waitFor("go");
    return outcome;
  }

  async saga() {
    await this.step("reserve");
    try {
      await workflow.sleep(this.order.seconds);
      return await this.charge();
    } catch (error) {
      if (!(error instanceof Cancelled || error instanceof StepError)) throw error;
      await this.step("refund");
      await workflow.waitFor("refunded");
      await this.step("release");
      throw error;
    }
  }

  async guarded() {
    try {
      return await workflow.waitFor("go");
    } catch {
      return await this.step("caught");
    } finally {
      await this.step("finally");
    }
  }

  async fickle() {
    await this.step("reserve");
    const path = this.askBlocking("path");
    if (path === "end") return "early";
    try {
      await this.step(path);
    } catch {
      return "swallowed";
    }
    return workflow.waitFor("go");
  }

  async mail() {
    await workflow.step("notify", () => this.notify(), { backoff: 0.001 });
    await send("mailer", { run: workflow.id }, { delay: HOUR });
    return workflow.waitFor("go");
  }

  async approver() {
    await signal(this.order.function, this.order.other, "approved", workflow.id);
  }

  oversized() {
    return workflow.step("download", () => "x".repeat(2 ** 20));
  }

  async endless() {
    for (;;) await workflow.step("again", () => null);
  }

  async eventful() {
    const operations = [
      () => this.step("reserve"),
      () => workflow.sleep(0.001),
      () => workflow.waitFor("approved"),
      () => workflow.step("notify", () => this.notify()),
      () => this.startChild("charge"),
      () => Promise.all([this.step("left"), this.step("right")]),
    ];
    const results = [];
    for (const [number, operation] of operations.entries()) {
      this.askBlocking(`boundary-${number}`);
      results.push(await operation());
    }
    this.askBlocking(`boundary-${operations.length}`);
    return results;
  }
}

export default function main(order) {
  if (order?.flow) return new Flows(order)[order.flow]();
  return workflow.step("echo", () => ({ id: workflow.id, input: order ?? null }));
}
