// Answers ?number=7 with "007". A build installs the dependency in package.json.

// @ts-expect-error -- Only the build has it.
import leftPad from "left-pad";

/** @param {{request: import("express").Request}} context */
export default ({ request }) => ({
  status: 200,
  body: `${leftPad(Number(request.query.number ?? 7), 3, "0")}\n`,
});
