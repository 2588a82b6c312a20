"""TLS and credentials for brokers, from a trigger's Secret or from the node's own flags."""

import json

import pytest

from harness.api import refusal
from harness.certificates import Authority
from harness.kafka_server import PASSWORD, USER
from harness.queues import UNAVAILABLE

pytest_plugins = ["harness.queue_fixtures"]
pytestmark = pytest.mark.local("the brokers and the function's other end are on loopback")

TOKEN = "open-sesame-4096"
LOGIN = {"username": USER, "password": PASSWORD}
# How OpenSSL and the two client libraries word it.
DISTRUSTED = ("certificate", "ssl", "tls")
DENIED = ("authoriz", "authenticat")
# Any cause: in TLS 1.3 the server's alert follows the handshake, and races with its close.
TURNED_AWAY = ("",)


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


@pytest.fixture
def tls_nats(own_nats, authority):
    own_nats.require_tls(authority.issue("nats", own_nats.host))
    return own_nats.start()


def trust(authority):
    return {"ca": authority.certificate.read_text()}


def client_of(authority, name):
    identity = authority.issue(name)
    return {"cert": identity.certificate.read_text(), "key": identity.key.read_text()}


def assert_delivers(queue):
    """Both ways, since replies may take another connection."""
    queue.keep_responses()
    queue.subscribe()
    queue.deliver(b"order")
    assert [record.body for record in queue.responses()] == [b"order"]


def assert_refused_until_the_secret_changes(queue, wrong, causes, right):
    queue.keep_secret(wrong)
    queue.keep_responses()
    queue.publish(b"order")
    queue.subscribe()
    queue.await_trouble(*causes)
    assert queue.callee.calls == []
    shown = json.dumps([queue.triggers.get(queue.name), queue.state()])

    queue.keep_secret(right)

    queue.drain()
    assert [record.body for record in queue.responses()] == [b"order"]
    queue.await_verdict()
    shown += json.dumps(queue.state()) + queue.space.installation.log()
    assert [secret for secret in (PASSWORD, TOKEN, "PRIVATE KEY") if secret in shown] == []


def secrets_folder(parent, files):
    folder = parent / "queue-secrets"
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_text(content)
    return folder


def test_nats_takes_a_password(own_nats, new_queue):
    own_nats.require_password(USER, PASSWORD)
    queue = new_queue(own_nats.start()).prepare()

    wrong = LOGIN | {"password": f"{PASSWORD}-old"}
    assert_refused_until_the_secret_changes(queue, wrong, DENIED, LOGIN)


def test_nats_takes_a_token_even_with_the_line_end_of_a_file(own_nats, new_queue):
    own_nats.require_token(TOKEN)
    queue = new_queue(own_nats.start()).prepare()

    right = {"token": f"{TOKEN}\r\n"}
    assert_refused_until_the_secret_changes(queue, {"token": f"{TOKEN}-old"}, DENIED, right)


def test_nats_takes_a_creds_file(own_nats, new_queue):
    creds = own_nats.require_creds()
    queue = new_queue(own_nats.start()).prepare()

    assert_refused_until_the_secret_changes(queue, {}, DENIED, {"creds": creds})


def test_nats_is_trusted_only_with_its_own_authority(tls_nats, authority, new_queue, tmp_path):
    queue = new_queue(tls_nats).prepare()

    wrong = trust(Authority(tmp_path / "stranger"))
    assert_refused_until_the_secret_changes(queue, wrong, DISTRUSTED, trust(authority))


def test_nats_with_another_hosts_certificate_needs_unsafe_ssl(own_nats, authority, new_queue):
    own_nats.require_tls(authority.issue("nats", "elsewhere.test"))
    queue = new_queue(own_nats.start()).prepare()

    unsafe = {"tls": "enable", "unsafeSsl": "true"}
    assert_refused_until_the_secret_changes(queue, trust(authority), DISTRUSTED, unsafe)


def test_nats_takes_a_clients_certificate(own_nats, authority, new_queue):
    own_nats.require_tls(authority.issue("nats", own_nats.host), clients_of=authority)
    queue = new_queue(own_nats.start()).prepare()

    right = trust(authority) | client_of(authority, "billing")
    assert_refused_until_the_secret_changes(queue, trust(authority), TURNED_AWAY, right)


def test_a_trigger_that_wants_tls_does_not_fall_back_to_the_clear(nats_queue):
    wrong, right = {"tls": "enable"}, {"tls": "disable"}
    assert_refused_until_the_secret_changes(nats_queue, wrong, [*DISTRUSTED, "secure"], right)


def test_a_tls_url_always_uses_tls(nats, nats_queue):
    wrong = {"natsServer": nats.address.replace("nats:", "tls:"), "tls": "disable"}
    assert_refused_until_the_secret_changes(nats_queue, wrong, [*DISTRUSTED, "secure"], {})


def test_a_url_whose_password_has_a_comma_is_refused_and_not_shown(node, nats, nats_queue):
    # Were it split at the comma, the first piece would pass for a host and a port.
    pieces = (f"{nats.host}:{nats.port}", "tail-of-the-password")
    url = f"nats://{','.join(pieces)}@{nats.host}:{nats.port}"
    logged = len(node.log())

    refused = refusal(nats_queue.subscribe, metadata={"natsServer": url})["message"]
    nats_queue.keep_secret({"natsServer": url})
    nats_queue.subscribe(metadata={})

    nats_queue.await_verdict(("False", "InvalidSpec"))
    reported = nats_queue.triggers.condition(nats_queue.name, "Ready")["message"]
    assert "'password'" in refused
    assert "'password'" in reported
    assert [piece for piece in pieces if piece in refused + reported + node.log()[logged:]] == []


def test_a_certificate_that_is_not_pem_is_reported(queue):
    assert_refused_until_the_secret_changes(queue, {"ca": "not PEM"}, [*DISTRUSTED, "pem"], {})


def test_a_changed_secret_moves_a_running_trigger(nats_queue, own_nats):
    nats_queue.keep_secret({"natsServer": nats_queue.broker.address})
    nats_queue.subscribe()
    nats_queue.deliver(b"first")
    nats_queue.broker = own_nats.start()
    own_nats.create_topic(nats_queue.topic)

    nats_queue.keep_secret({"natsServer": own_nats.address})

    nats_queue.deliver(b"second")
    assert nats_queue.callee.bodies == [b"first", b"second"]


def test_kafka_takes_a_password_over_tls(kafka, kafka_queue):
    kafka_queue.settings |= {"bootstrapServers": kafka.listeners["sasltls"], "sasl": "plaintext"}

    right = LOGIN | trust(kafka.authority)
    wrong = right | {"password": f"{PASSWORD}-old"}
    assert_refused_until_the_secret_changes(kafka_queue, wrong, DENIED, right)


@pytest.mark.parametrize("mechanism", ["scram_sha256", "scram_sha512"])
def test_kafka_takes_scram(kafka, kafka_queue, mechanism):
    kafka_queue.settings["bootstrapServers"] = kafka.listeners["sasl"]
    kafka_queue.keep_secret(LOGIN | {"sasl": mechanism})

    assert_delivers(kafka_queue)


def test_kafka_is_trusted_only_with_its_own_authority(kafka, kafka_queue):
    kafka_queue.settings |= {"bootstrapServers": kafka.listeners["tls"], "tls": "enable"}

    assert_refused_until_the_secret_changes(kafka_queue, {}, DISTRUSTED, trust(kafka.authority))


def test_kafka_with_another_hosts_certificate_needs_unsafe_ssl(kafka, kafka_queue):
    kafka_queue.settings["bootstrapServers"] = kafka.listeners["misnamed"]

    unsafe = {"tls": "enable", "unsafeSsl": "true"}
    assert_refused_until_the_secret_changes(kafka_queue, trust(kafka.authority), DISTRUSTED, unsafe)


def test_kafka_takes_a_clients_certificate(kafka, kafka_queue):
    kafka_queue.settings["bootstrapServers"] = kafka.listeners["mutual"]

    wrong = trust(kafka.authority)
    right = wrong | client_of(kafka.authority, kafka_queue.consumer)
    assert_refused_until_the_secret_changes(kafka_queue, wrong, TURNED_AWAY, right)


def test_without_a_ca_the_systems_are_trusted(tls_nats, authority, own_space, new_queue):
    unknown = new_queue(tls_nats).prepare()
    known = new_queue(tls_nats, within=own_space(SSL_CERT_FILE=str(authority.certificate)))
    for queue in (unknown, known.prepare()):
        queue.settings["tls"] = "enable"

    unknown.subscribe()

    assert_delivers(known)
    unknown.await_trouble(*DISTRUSTED)


def test_the_nodes_broker_and_credentials_serve_only_triggers_that_name_no_server(
    new_nats, own_space, new_queue, tmp_path
):
    ours, theirs = new_nats(), new_nats()
    for server in (ours, theirs):
        server.require_token(TOKEN)
        server.start()
    flags = ["--queue-type", "nats-jetstream", "--queue-url", ours.address]
    space = own_space(*flags, "--queue-secrets", secrets_folder(tmp_path, {"token": TOKEN}))
    own = new_queue(ours, "own", space).prepare()
    del own.settings["natsServer"]
    elsewhere = new_queue(theirs, "elsewhere", space).prepare()
    other_type = new_queue(ours, "other-type", space).prepare()

    elsewhere.subscribe()
    other_type.subscribe(messageQueueType="kafka", metadata={})

    assert_delivers(own)
    elsewhere.await_trouble(*DENIED)
    other_type.await_verdict(UNAVAILABLE)
    assert "bootstrapServers" in own.triggers.condition(other_type.name, "Ready")["message"]


def test_fissions_variables_name_the_nodes_kafka_and_its_certificates(
    kafka, own_space, new_queue, tmp_path
):
    client = client_of(kafka.authority, "node")
    files = {"caCert": trust(kafka.authority)["ca"]}
    files |= {"userCert": client["cert"], "userKey": client["key"]}
    space = own_space(
        MESSAGE_QUEUE_TYPE="kafka",
        MESSAGE_QUEUE_URL=kafka.listeners["mutual"],
        MESSAGE_QUEUE_SECRETS=str(secrets_folder(tmp_path, files)),
    )
    queue = new_queue(kafka, within=space).prepare()
    del queue.settings["bootstrapServers"]

    assert_delivers(queue)


def test_fissions_variables_turn_on_tls_and_skip_its_check(kafka, own_space, new_queue):
    variables = {"TLS_ENABLED": "true", "INSECURE_SKIP_VERIFY": "true"}
    space = own_space("--queue-url", kafka.listeners["misnamed"], **variables)
    queue = new_queue(kafka, within=space).prepare()
    del queue.settings["bootstrapServers"]

    assert_delivers(queue)


def test_a_node_refuses_a_broker_that_it_cannot_use(new_node, own_nats, tmp_path):
    url = ("--queue-url", own_nats.address)
    missing = ("--queue-type", "nats-jetstream", "--queue-secrets", tmp_path / "missing")

    assert "nats-jetstream" in new_node(*url, "--queue-type", "rabbitmq").refusal()
    assert str(tmp_path / "missing") in new_node(*url, *missing).refusal()
