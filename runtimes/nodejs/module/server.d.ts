/**
 * Wraps the listener of a server that runs with `--run`, such as an Express app. `actor` then works
 * in its handlers, `alarm` is called for a key's alarm, and requests pass their call's chain on.
 */
export function withTurns(
  listener: (request: any, response: any) => unknown,
  options?: { alarm?: () => unknown },
): (request: any, response: any) => unknown;
