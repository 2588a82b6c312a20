"""`troupe mqt`, and queue triggers in specs and dumps."""

import json
import uuid

import pytest
import yaml

from harness.queues import queue_trigger
from harness.space import Space

pytest_plugins = ["harness.queue_fixtures"]
pytestmark = pytest.mark.local("the brokers and the function's other end are on loopback")

DEFAULTS = {
    "messageQueueType": "kafka",
    "mqtkind": "keda",
    "contentType": "application/json",
    "pollingInterval": 30,
    "cooldownPeriod": 300,
    "maxReplicaCount": 100,
}
EVERY_FLAG = (
    "--mqtype nats-jetstream --mqtkind fission --resptopic out --errortopic failed --maxretries 2"
    " -c text/csv --pollinginterval 5 --cooldownperiod 6 --minreplicacount 1 --maxreplicacount 7"
    " --metadata consumer=a=b --metadata concurrent=3 --secret login"
)
EVERY_FIELD = {
    "messageQueueType": "nats-jetstream",
    "mqtkind": "fission",
    "topic": "in",
    "respTopic": "out",
    "errorTopic": "failed",
    "maxRetries": 2,
    "contentType": "text/csv",
    "pollingInterval": 5,
    "cooldownPeriod": 6,
    "minReplicaCount": 1,
    "maxReplicaCount": 7,
    "metadata": {"consumer": "a=b", "concurrent": "3"},
    "secret": "login",
}
COLUMNS = (
    "NAME FUNCTION_NAME MESSAGE_QUEUE_TYPE TOPIC RESPONSE_TOPIC ERROR_TOPIC MAX_RETRIES"
    " PUB_MSG_CONTENT_TYPE READY NAMESPACE"
)


@pytest.fixture
def triggers(space):
    return space.api.collection("messagequeuetriggers", space.namespace)


def create(space, flags="", status=0):
    line = f"mqt create --name orders --function hello --topic in {flags}"
    return space.cli(*line.split(), status=status)


def fields(resource):
    """Those of its spec that say something, besides the function."""
    return {key: value for key, value in resource["spec"].items() if value and key != "functionref"}


def flags_for(queue):
    settings = (f"--metadata {key}={value}" for key, value in queue.settings.items())
    line = f"--name {queue.name} --function {queue.callee.name} --topic {queue.topic}"
    return f"{line} --mqtype {queue.broker.type} {' '.join(settings)}".split()


def test_create_picks_a_name_and_has_fissions_defaults(space, hello, triggers):
    result = space.cli("mqtrigger", "create", "--function", "hello", "--topic", "in")

    [trigger] = triggers.items()
    name = trigger["metadata"]["name"]
    assert str(uuid.UUID(name)) == name
    assert (result.stdout, result.stderr) == (f"trigger '{name}' created\n", "")
    assert fields(trigger) == DEFAULTS | {"topic": "in"}
    assert trigger["spec"]["functionref"]["name"] == "hello"


def test_every_flag_sets_its_field_and_those_without_effect_draw_a_warning(space, hello, triggers):
    result = create(space, EVERY_FLAG)

    assert fields(triggers.get("orders")) == EVERY_FIELD
    assert "pollingInterval" in result.stderr


def test_an_update_changes_only_what_its_flags_name(space, triggers):
    triggers.create(queue_trigger("orders", "hello", **EVERY_FIELD))
    flags = ["--function", "other", "--maxretries", 0, "--resptopic", "", "--topic", "new"]

    result = space.cli("mqt", "update", "--name", "orders", *flags, "--metadata", "concurrent=4")

    assert result.stdout == "trigger 'orders' updated\n"
    kept = {k: v for k, v in EVERY_FIELD.items() if k not in ("maxRetries", "respTopic")}
    changed = {"topic": "new", "metadata": {"consumer": "a=b", "concurrent": "4"}}
    assert fields(triggers.get("orders")) == kept | changed
    assert triggers.get("orders")["spec"]["functionref"]["name"] == "other"


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--resptopic in", "differ"),
        ("--errortopic a/b", "letters"),
        ("--maxretries -1", "maxretries"),
        ("--mqtkind kaeda", "keda"),
        ("--metadata concurrent", "--metadata"),
    ],
)
def test_a_bad_flag_is_refused_with_the_reason(space, triggers, flags, reason):
    assert reason in create(space, flags, status=1).stderr.lower()
    assert triggers.names() == []


def test_a_missing_function_and_another_broker_are_only_warnings(space, triggers):
    warnings = create(space, "--mqtype rabbitmq").stderr

    assert "hello" in warnings
    assert "rabbitmq" in warnings
    assert "not supported" in space.cli("mqt", "list", "-o", "wide").stdout
    space.cli("mqt", "wait", "--name", "orders", "--for", "condition=Ready=False")


def test_a_trigger_is_created_awaited_listed_and_deleted(space, queue):
    queue.keep_responses()
    queue.keep_errors()
    topics = ["--resptopic", queue.response_topic, "--errortopic", queue.error_topic]

    space.cli("mqt", "create", *flags_for(queue), *topics)
    space.cli("mqt", "wait", "--name", "orders", "--for", "condition=Ready")

    queue.deliver(b"order")
    assert [record.body for record in queue.responses()] == [b"order"]
    heading, row = (line.split() for line in space.cli("mqt", "list").stdout.splitlines())
    assert heading == COLUMNS.split()
    assert row == [
        *("orders", "orders", queue.broker.type, queue.topic, *topics[1::2]),
        *("0", "application/json", "True", space.namespace),
    ]
    assert queue.topic in json.dumps(json.loads(space.cli("mqt", "list", "-o", "json").stdout))
    assert space.cli("mqt", "delete", "--name", "orders").stdout == "trigger 'orders' deleted\n"
    assert "orders" in space.cli("mqt", "delete", "--name", "orders", status=1).stderr
    space.cli("mqt", "delete", "--name", "orders", "--ignorenotfound")


def test_dry_prints_what_spec_writes_and_neither_creates_it(space, repo, triggers):
    repo.add_puppet()

    printed = create(space, f"{EVERY_FLAG} --dry").stdout
    create(space, f"{EVERY_FLAG} --spec")

    [document] = filter(None, repo.documents("mqtrigger-orders"))
    assert list(filter(None, yaml.safe_load_all(printed))) == [document]
    assert (document["kind"], fields(document)) == ("MessageQueueTrigger", EVERY_FIELD)
    assert triggers.names() == []


def test_a_trigger_in_specs_runs_is_left_alone_by_a_second_apply_and_is_destroyed(
    space, repo, nats_queue
):
    repo.add_puppet()
    nats_queue.keep_responses()
    flags = [*flags_for(nats_queue), "--resptopic", nats_queue.response_topic]
    flags[flags.index("--function") + 1] = "hello"
    space.cli("mqt", "create", *flags, "--spec")

    repo.apply()

    nats_queue.publish(b"order")
    nats_queue.drain()
    assert [json.loads(record.body)["method"] for record in nats_queue.responses()] == ["POST"]
    repo.apply()
    assert nats_queue.triggers.get("orders")["metadata"]["generation"] == 1
    assert nats_queue.state()["delivered"] == 1
    listed = [line.split()[:3] for line in repo.spec("list").stdout.splitlines()]
    assert ["MessageQueueTrigger", "orders", "True"] in listed
    repo.spec("destroy")
    assert nats_queue.triggers.names() == []


def test_a_bad_topic_in_specs_is_refused_at_its_line(repo, triggers):
    repo.add_puppet()
    repo.declare("queue", queue_trigger("orders", "hello", topic="new orders"))

    error = repo.apply(status=1).stderr

    assert repo.place("specs/queue.yaml", "new orders") in error
    assert "spec.topic" in error
    assert triggers.names() == []


def test_a_restored_trigger_goes_on_from_its_place_at_the_broker(
    space, new_node, nats_queue, tmp_path
):
    nats_queue.keep_secret(nats_queue.settings)
    original = nats_queue.subscribe(metadata={}, maxRetries=2)
    nats_queue.deliver(b"before")
    space.cli("dump", "--file", tmp_path / "dump.zip")
    space.clear()
    fresh = Space(new_node().start(), space.namespace)

    fresh.installation.cli("restore", "--file", tmp_path / "dump.zip")

    nats_queue.deliver(b"after")
    assert nats_queue.callee.bodies == [b"before", b"after"]
    restored = fresh.api.collection("messagequeuetriggers", space.namespace).get("orders")
    assert restored["spec"] == original["spec"]
