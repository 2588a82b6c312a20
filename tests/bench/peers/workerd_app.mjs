// A Durable Object for each path /WORK/KEY, which counts its calls.

// workerd has no clock of its CPU, and its other clock has whole milliseconds. So 1 ms of CPU is
// as many readings of that clock as fit into an ordinary millisecond.
function countReadings() {
  const counts = [];
  while (counts.length < 101) {
    let count = 0;
    for (const start = performance.now(); performance.now() === start;) count++;
    counts.push(count);
  }
  return counts.sort((a, b) => a - b)[50];
}

let readings;

// The same as in work.cjs.
const WORK = {
  empty() {},
  compute() {
    readings ??= countReadings();
    for (let count = 0; count < readings; count++) performance.now();
  },
  wait: () => new Promise((resolve) => setTimeout(resolve, 10)),
};

export class Counter {
  constructor(state) {
    this.state = state;
  }

  async fetch(request) {
    const { kv } = this.state.storage;
    const count = (kv.get("count") ?? 0) + 1;
    const work = WORK[request.url.split("/")[3]];
    // As in Troupe and Restate, no other call of the key may come between the read and the write.
    if (work === WORK.wait) await this.state.blockConcurrencyWhile(work);
    else work();
    kv.put("count", count);
    return new Response(String(count));
  }
}

export default {
  fetch: (request, { COUNTERS }) => COUNTERS.getByName(request.url).fetch(request),
};
