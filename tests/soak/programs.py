"""The functions. Each answers with a line of its name, its revision and the caller's marker, and
then with the request's body. Python and Node.js stream that, if the query says so.
"""

from dataclasses import dataclass

SOURCES = {
    "python": """
from flask import Response, request

def main():
    answer = f"SIGNATURE {request.headers['X-Marker']}\\n".encode() + request.get_data()
    pieces = (answer[start : start + 4096] for start in range(0, len(answer), 4096))
    return Response(pieces if "stream" in request.args else answer)
""",
    "nodejs": """
const { Readable } = require("node:stream");

module.exports = async ({ request }) => {
  const pieces = [Buffer.from(`SIGNATURE ${request.get("X-Marker")}\\n`)];
  for await (const piece of request) pieces.push(piece);
  const body = "stream" in request.query ? Readable.from(pieces) : Buffer.concat(pieces);
  return { status: 200, body };
};
""",
    "binary": """
echo "SIGNATURE $HTTP_X_MARKER"
cat
""",
}


@dataclass
class Program:
    """A call may meet any revision from `acknowledged` at its start to `attempted` at its end."""

    name: str
    language: str
    acknowledged: int = 0
    attempted: int = 0

    @property
    def path(self) -> str:
        return f"/{self.name}"

    def source(self) -> bytes:
        signature = f"{self.name} {self.attempted}"
        return SOURCES[self.language].replace("SIGNATURE", signature).encode()
