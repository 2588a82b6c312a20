"""Server-sent events from our own runtimes, through the router, to real clients."""

import subprocess
from contextlib import contextmanager

import pytest

from harness.host import Process
from harness.waiting import PATIENCE, settles

pytestmark = pytest.mark.local("test_streaming.py covers a cluster's router")

# Each event is what `source` answers, repeated. The end of the generator is reported to `ends`.
EVENTS = {
    "python": """
from urllib.request import urlopen
from flask import Response, request

def events(source, ends, repeat):
    try:
        while (text := urlopen(source).read().decode()) != "end":
            yield f"data: {text * repeat}\\n\\n"
    finally:
        urlopen(ends).read()

def main():
    query = request.args
    stream = events(query["source"], query["ends"], int(query["repeat"]))
    return Response(stream, mimetype="text/event-stream")
""",
    "nodejs": """
const http = require("node:http");
const { Readable } = require("node:stream");
const { text } = require("node:stream/consumers");

const visit = (url) => new Promise((resolve) => http.get(url, resolve)).then(text);

async function* events({ source, ends, repeat }) {
  try {
    for (let data; (data = await visit(source)) !== "end"; ) {
      yield `data: ${data.repeat(repeat)}\\n\\n`;
    }
  } finally {
    await visit(ends);
  }
}

module.exports = ({ request }) => ({
  status: 200,
  body: Readable.from(events(request.query), { objectMode: false }),
  headers: { "Content-Type": "text/event-stream" },
});
""",
}


@pytest.fixture(params=EVENTS)
def function(request, space):
    return space.deploy(code=EVENTS[request.param], env=request.param)


@contextmanager
def curl(function, **query):
    url = function.space.installation.url + function.target(**query)
    command = ["curl", "-q", "-sSfN", "--noproxy", "*", "--max-time", str(PATIENCE), url]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
        try:
            yield client
        finally:
            client.kill()


def read_event(client):
    return client.stdout.readline() + client.stdout.readline()


def test_each_event_arrives_before_the_next_is_made(function, witness):
    source = witness.gate()

    with curl(function, source=source, ends=witness.counter(), repeat=1) as client:
        for number in range(1, 6):
            source.visit(number).release(str(number))
            assert read_event(client) == b"data: %d\n\n" % number
        source.open("end")

        assert client.stdout.read() == b""
        assert client.wait() == 0


def test_a_client_that_leaves_stops_the_generator_and_frees_the_slot(function, witness):
    source, ends = witness.gate(), witness.counter()
    with curl(function, source=source, ends=ends, repeat=1) as client:
        source.visit().release("first")
        assert read_event(client) == b"data: first\n\n"
        assert function.slots_in_use() == 1

    source.open("more")

    ends.visit()
    settles(function.slots_in_use, 0)


def test_a_slow_client_slows_the_function_and_costs_the_node_no_memory(function, witness):
    source = witness.counter("x")
    node = Process.find(function.space.installation.pid)

    def resident_megabytes():
        return int(node.status()["RssAnon"].split()[0]) / 1024

    with curl(function, source=source, ends=witness.counter(), repeat=2**20) as client:
        read_event(client)
        before = resident_megabytes()
        function.space.outlast_idle_timeout(1)

        # Socket buffers hold a few megabytes. Unhindered, the function sends hundreds by now.
        assert len(source.visits) < 32
        assert resident_megabytes() < before + 32
        for _ in range(64):
            assert len(read_event(client)) > 2**20
