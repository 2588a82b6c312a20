// What a call does, the same in Troupe's function and in the peers' handlers.

// The clock would also count time spent waiting for a core.
function cpuMicroseconds() {
  const { user, system } = process.cpuUsage();
  return user + system;
}

const WORK = {
  empty() {},
  compute() {
    for (const end = cpuMicroseconds() + 1000; cpuMicroseconds() < end;);
  },
  wait: () => new Promise((resolve) => setTimeout(resolve, 10)),
};

module.exports = WORK;
