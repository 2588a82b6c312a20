"""What the chart renders: for values that the lab cannot try out, and beside other releases."""

import base64
import shutil

import pytest
import yaml

from harness import resources
from harness.cluster import NAME
from harness.lab import run
from harness.release import CHART, ROLES

SIGNING_SECRET = "fission-internal-auth"
NEWER_VALUES = ("mcp", "openTelemetry", "ledger")
STORAGE = "application=fission-storage"


def template(*settings, into=None, status=0):
    """With a namespace to go `into`, Helm looks at the cluster, as it does to install."""
    place = ["--namespace", into, "--dry-run=server"] if into else []
    values = ["--set", ",".join(settings)]
    return run("helm", "template", NAME, CHART, *place, *values, status=status)


def documents(*settings, into=None):
    found = filter(None, yaml.safe_load_all(template(*settings, into=into).stdout))
    return {(each["kind"], each["metadata"]["name"]): each for each in found}


def rendered(*settings):
    return {key: each.get("spec") for key, each in documents(*settings).items()}


def variables(deployment):
    container = deployment["template"]["spec"]["containers"][0]
    return {each["name"]: each.get("value") or each["valueFrom"] for each in container["env"]}


def mentioning(text, objects):
    return {key for key, each in objects.items() if text in str(each)}


def of_kind(kind, objects):
    return [each for each in objects.values() if each["kind"] == kind]


def selects(labels, resource):
    return labels.items() <= resource["metadata"]["labels"].items()


@pytest.mark.parametrize(
    "volume",
    [
        "persistence.existingClaim=mine",
        "persistence.enabled=false,persistence.accessMode=ReadWriteMany",
    ],
)
def test_several_api_nodes_are_refused_without_a_shared_volume(volume):
    assert "ReadWriteMany" in template("api.replicas=2", volume, status=1).stderr


def test_api_nodes_on_a_shared_volume_are_replaced_without_a_gap():
    objects = rendered("api.replicas=2", "persistence.accessMode=ReadWriteMany")

    api = objects["Deployment", "troupe-api"]
    assert (api["replicas"], api["strategy"]["rollingUpdate"]["maxUnavailable"]) == (2, 0)
    assert objects["PersistentVolumeClaim", "troupe-archives"]["accessModes"] == ["ReadWriteMany"]


@pytest.mark.parametrize("uploads", ["uploads=auto", "uploads=true,fissionCli.makeSecret=false"])
def test_with_secrets_of_ones_own_the_output_is_always_the_same(uploads):
    setting = f"links.existingSecret=mine,fissionCli.{uploads}"

    assert template(setting).stdout == template(setting).stdout
    volumes = rendered(setting)["Deployment", "troupe-pool"]["template"]["spec"]["volumes"]
    assert {"name": "link", "secret": {"secretName": "mine"}} in volumes


def test_a_roles_resources_are_merged_over_the_common_ones():
    objects = rendered("pool.resources.limits.memory=2Gi")

    pool, router = (
        objects["Deployment", f"troupe-{role}"]["template"]["spec"]["containers"][0]["resources"]
        for role in ("pool", "router")
    )
    assert (pool["limits"], router["limits"]) == ({"memory": "2Gi"}, {"memory": "1Gi"})
    assert pool["requests"] == router["requests"]


def test_the_values_for_builds_and_pruning_reach_the_nodes():
    objects = rendered("builds.timeout=90s", "builds.max=7", "persistence.pruneAfter=0")

    pool, api = (variables(objects["Deployment", f"troupe-{role}"]) for role in ("pool", "api"))
    assert (pool["TROUPE_BUILD_TIMEOUT"], pool["TROUPE_MAX_BUILDS"]) == ("90s", "7")
    assert api["TROUPE_PRUNE_AFTER"] == "0"


def test_a_large_count_in_a_file_reaches_the_nodes_as_a_whole_number(tmp_path):
    values = tmp_path / "values.yaml"
    values.write_text("roundTripper: {maxIdleConnsPerHost: 1000000}")

    output = run("helm", "template", NAME, CHART, "--values", values).stdout

    assert 'MAX_IDLE_CONNS_PER_HOST, value: "1000000"' in output


@pytest.mark.parametrize(("single", "group"), [("false", "triggers"), ("true", "node")])
def test_only_nodes_that_run_triggers_get_the_broker_and_its_secret(single, group):
    broker = "queue.type=nats-jetstream,queue.url=nats://broker:4222,queue.secret=broker-login"
    objects = rendered(broker, f"singleNode={single}")

    holder = "Deployment", f"troupe-{group}"
    assert mentioning("TROUPE_QUEUE", objects) == mentioning("broker", objects) == {holder}
    settings, pod = variables(objects[holder]), objects[holder]["template"]["spec"]
    assert settings["TROUPE_QUEUE_TYPE"] == "nats-jetstream"
    assert settings["TROUPE_QUEUE_URL"] == "nats://broker:4222"
    assert {"name": "queue", "secret": {"secretName": "broker-login"}} in pod["volumes"]
    mount = {"name": "queue", "mountPath": settings["TROUPE_QUEUE_SECRETS"], "readOnly": True}
    assert mount in pod["containers"][0]["volumeMounts"]


def test_only_routers_get_the_certificate_and_only_they_and_api_nodes_the_login():
    objects = rendered("router.tls.secret=my-pair", "authentication.existingSecret=my-login")

    router, api = (("Deployment", f"troupe-{role}") for role in ("router", "api"))
    assert mentioning("my-pair", objects) == mentioning("TROUPE_TLS", objects) == {router}
    assert mentioning("my-login", objects) == mentioning("TROUPE_AUTH", objects) == {router, api}
    key = variables(objects[router])["JWT_SIGNING_KEY"]
    assert key == {"secretKeyRef": {"name": "my-login", "key": "jwtSigningKey"}}


@pytest.mark.parametrize(
    ("secret", "ports", "backend"), [("", [80, 81], "router"), ("mine", [443], "troupe-ingress")]
)
def test_the_routers_service_has_no_plain_port_with_tls_and_ingresses_find_theirs(
    secret, ports, backend
):
    objects = rendered(f"router.tls.secret={secret}")

    assert [each["port"] for each in objects["Service", "router"]["ports"]] == ports
    assert variables(objects["Deployment", "troupe-triggers"])["TROUPE_ROUTER_SERVICE"] == backend
    assert [each["port"] for each in objects["Service", backend]["ports"]] == [80, 81]


@pytest.mark.parametrize(
    "setting",
    [
        "builds.max=0",
        "builds.timeout=soon",
        "builds.timeout=0s",
        "authentication.expiry=0m",
        "roundTripper.timeout=0ms",
        "roundTripper.keepAliveTime=0s",
        "roundTripper.svcAddressUpdateTimeout=0s",
        "roundTripper.svcAddressMaxRetries=0",
        "roundTripper.maxIdleConnsPerHost=0",
        "fissionCli.uploads=yes",
        "queue.type=stan",
        "router.trustedProxies={proxy.test}",
        "router.maxBodyBytes=1Mi",
        "authentication.path=login",
        "ledger.existingSecret=postgresql://db/troupe",
        "logs.format=xml",
        "mcp.port=0",
        "openTelemetry.otlpProtocol=http/json",
        "openTelemetry.tracesSampler=jaeger_remote",
        "openTelemetry.tracesSamplingRate=10",
        "openTelemetry.tracesSamplingRate=1.5",
        "openTelemetry.propagators=b3",
        "serviceMonitor.interval=1.5s",
    ],
)
def test_a_value_that_a_node_could_not_use_is_refused(setting):
    assert setting.partition("=")[0].replace(".", "/") in template(setting, status=1).stderr


def test_only_nodes_reach_workers_and_on_any_port():
    [rule] = rendered("namespaces={shop}")["NetworkPolicy", "troupe.default-workers"]["ingress"]

    [peer] = rule.pop("from")
    assert peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"] == "node"
    assert rule == {}


@pytest.mark.parametrize("single", ["false", "true"])
def test_every_node_gets_the_ledgers_url_and_authority_from_the_secret(single):
    objects = documents("ledger.existingSecret=db,ledger.urlKey=uri", f"singleNode={single}")

    for deployment in of_kind("Deployment", objects):
        settings, pod = variables(deployment["spec"]), deployment["spec"]["template"]["spec"]
        assert settings["TROUPE_LEDGER"] == {"secretKeyRef": {"name": "db", "key": "uri"}}
        assert settings["PGSSLROOTCERT"] == "/ledger/ca.crt"
        assert "TROUPE_LINK_KEYS" in settings
        [secret] = [each["secret"] for each in pod["volumes"] if each["name"] == "ledger"]
        assert (secret["secretName"], secret["optional"]) == ("db", True)


def test_a_single_node_has_sqlite_only_on_a_lasting_volume_and_never_beside_a_successor():
    shared = rendered("singleNode=true", "persistence.accessMode=ReadWriteMany")

    node = shared["Deployment", "troupe-node"]
    assert (variables(node)["TROUPE_LEDGER"], node["strategy"]) == ("sqlite", {"type": "Recreate"})
    assert "TROUPE_LINK_KEYS" not in variables(node)
    assert shared["Service", "troupe-functions"]["publishNotReadyAddresses"]
    for setting in ("singleNode=false", "singleNode=true,persistence.enabled=false"):
        assert "TROUPE_LEDGER" not in template(setting).stdout


def test_only_workers_of_served_namespaces_reach_the_function_listener():
    objects = documents("namespaces={shop}", "router.type=LoadBalancer")

    policy, service = (objects[kind, "troupe-functions"] for kind in ("NetworkPolicy", "Service"))
    assert [each for each in of_kind("NetworkPolicy", objects) if "8893" in str(each)] == [policy]
    [rule] = policy["spec"]["ingress"]
    [peer] = rule["from"]
    assert rule["ports"] == [{"port": 8893}]
    assert peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"] == "worker"
    assert peer["namespaceSelector"]["matchExpressions"][0]["values"] == ["shop"]
    assert policy["spec"]["podSelector"]["matchLabels"] == service["spec"]["selector"]
    assert "type" not in service["spec"]


@pytest.mark.parametrize("setting", ["singleNode=true", "ledger.existingSecret=db"])
def test_the_chart_renders_without_the_values_that_an_older_release_lacks(setting, tmp_path):
    # `helm upgrade --reuse-values` puts the old release's values in place of the chart's.
    values = shutil.copytree(CHART, tmp_path / "chart") / "values.yaml"
    defaults = yaml.safe_load(values.read_text())
    values.write_text(yaml.dump({k: v for k, v in defaults.items() if k not in NEWER_VALUES}))

    output = run("helm", "template", NAME, values.parent, "--set", setting).stdout

    assert "TROUPE_LEDGER" in output


def test_the_values_for_logs_reach_every_node():
    chosen, usual = rendered("logs.format=json", "logs.access=true"), rendered()

    for role in ROLES:
        settings = variables(chosen["Deployment", f"troupe-{role}"])
        assert (settings["TROUPE_LOG_FORMAT"], settings["TROUPE_ACCESS_LOG"]) == ("json", "-")
    assert mentioning("TROUPE_ACCESS_LOG", usual) == set()


@pytest.mark.parametrize(("single", "group"), [("false", "router"), ("true", "node")])
def test_the_mcp_service_leads_to_the_routers_listener_and_the_policy_admits_it(single, group):
    office = "networkPolicy.routerFrom[0].ipBlock.cidr=192.0.2.0/24"
    objects = documents("mcp.enabled=true", office, f"singleNode={single}")

    holder = "Deployment", f"troupe-{group}"
    assert mentioning("TROUPE_MCP_LISTEN", objects) == {holder}
    assert variables(objects[holder]["spec"])["TROUPE_MCP_LISTEN"] == ":8891"
    service, pod = objects["Service", "troupe-mcp"]["spec"], objects[holder]["spec"]["template"]
    [port] = service["ports"]
    assert selects(service["selector"], pod)
    assert port["port"] == 8890
    listener = {"name": port["targetPort"], "containerPort": 8891}
    assert listener in pod["spec"]["containers"][0]["ports"]
    rules = objects["NetworkPolicy", "troupe"]["spec"]["ingress"]
    peers = [rule["from"] for rule in rules if {"port": 8891} in rule["ports"]]
    assert peers == [[{"ipBlock": {"cidr": "192.0.2.0/24"}}]]
    assert mentioning("MCP_ALLOW_INSECURE", objects) == mentioning("JWT_", objects) == set()


def test_mcp_and_traces_are_off_unless_asked_for():
    output = template("mcp.existingSecret=my-key", "mcp.allowInsecure=true").stdout

    assert [word for word in ("-mcp", "MCP_", "8891", "my-key", "OTEL_") if word in output] == []


def test_the_mcp_server_takes_a_key_of_its_own_or_that_of_logins_or_none():
    def router(*settings):
        return variables(rendered("mcp.enabled=true", *settings)["Deployment", "troupe-router"])

    own, login = "mcp.existingSecret=my-key", "authentication.existingSecret=my-login"
    alone = router(own)
    assert alone["JWT_SIGNING_KEY"] == {"secretKeyRef": {"name": "my-key", "key": "jwtSigningKey"}}
    assert "AUTH_USERNAME" not in alone
    assert mentioning("my-key", rendered("mcp.enabled=true", own)) == {
        ("Deployment", "troupe-router")
    }
    assert router(login)["JWT_SIGNING_KEY"]["secretKeyRef"]["name"] == "my-login"
    assert router("mcp.allowInsecure=true")["MCP_ALLOW_INSECURE"] == "true"
    assert "one signing key" in template("mcp.enabled=true", own, login, status=1).stderr


def test_fissions_values_for_traces_reach_every_node():
    values = {
        "otlpCollectorEndpoint": "collector:14317",
        "otlpHeaders": "team=shop",
        "tracesSamplingRate": 0,
    }
    objects = rendered(*(f"openTelemetry.{name}={value}" for name, value in values.items()))

    for role in ROLES:
        settings = variables(objects["Deployment", f"troupe-{role}"])
        assert {name: value for name, value in settings.items() if name.startswith("OTEL_")} == {
            "OTEL_EXPORTER_OTLP_ENDPOINT": "collector:14317",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
            "OTEL_EXPORTER_OTLP_INSECURE": "true",
            "OTEL_EXPORTER_OTLP_HEADERS": "team=shop",
            "OTEL_TRACES_SAMPLER": "parentbased_traceidratio",
            "OTEL_TRACES_SAMPLER_ARG": "0",
            "OTEL_PROPAGATORS": "tracecontext,baggage",
            "OTEL_RESOURCE_ATTRIBUTES": "k8s.namespace.name=default,k8s.pod.name=$(POD_NAME)",
        }


@pytest.mark.parametrize("single", ["false", "true"])
def test_the_service_monitor_finds_the_admin_port_of_every_node_once(single):
    objects = documents("serviceMonitor.enabled=true", f"singleNode={single}")

    monitor = objects["ServiceMonitor", "troupe"]["spec"]
    [service] = [
        each["spec"]
        for each in of_kind("Service", objects)
        if selects(monitor["selector"]["matchLabels"], each)
    ]
    [endpoint], [port] = monitor["endpoints"], service["ports"]
    assert endpoint == {"port": port["name"], "path": "/metrics"}
    pods = [each["spec"]["template"] for each in of_kind("Deployment", objects)]
    assert len(pods) == (1 if single == "true" else len(ROLES))
    for pod in pods:
        assert selects(service["selector"], pod)
        admin = {"name": port["targetPort"], "containerPort": 8889}
        assert admin in pod["spec"]["containers"][0]["ports"]


def test_the_service_monitor_is_optional_and_takes_labels_and_an_interval():
    own = "serviceMonitor.labels.release=mine,serviceMonitor.interval=1m30s"

    monitor = documents("serviceMonitor.enabled=true", own)["ServiceMonitor", "troupe"]

    assert monitor["metadata"]["labels"]["release"] == "mine"
    assert monitor["spec"]["endpoints"][0]["interval"] == "1m30s"
    assert mentioning("troupe-metrics", documents(own)) == set()
    assert ("ServiceMonitor", "troupe") not in documents(own)


def test_only_the_named_peers_reach_the_admin_listeners():
    def peers(*settings):
        rules = rendered(*settings)["NetworkPolicy", "troupe"]["ingress"]
        return [rule.get("from") for rule in rules if {"port": 8889} in rule["ports"]]

    office = "networkPolicy.adminFrom[0].ipBlock.cidr=192.0.2.0/24"
    namespace = {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}
    assert peers() == []
    assert peers("serviceMonitor.enabled=true", "serviceMonitor.from=null") == []
    assert peers("serviceMonitor.enabled=true", office) == [
        [{"ipBlock": {"cidr": "192.0.2.0/24"}}, {"namespaceSelector": namespace}]
    ]


def test_fissions_cli_finds_one_storage_service_and_the_api_nodes_behind_it(cluster, lab):
    [service] = lab.collection("services").items(labelSelector=STORAGE)

    assert [(port["port"], port["targetPort"]) for port in service["spec"]["ports"]] == [(80, 8889)]
    behind = ",".join(map("=".join, service["spec"]["selector"].items()))
    for selector in (STORAGE, behind):
        pods = cluster.release.pods.names(labelSelector=selector)
        assert pods == [node.name for node in cluster.nodes_of("api")]


def test_only_api_nodes_and_users_get_the_key_for_uploads():
    objects = documents("fissionCli.uploads=true")

    assert len(base64.b64decode(objects.pop(("Secret", SIGNING_SECRET))["data"]["secret"])) >= 32
    holders = {("Deployment", "troupe-api"), ("Role", "troupe-connect")}
    assert mentioning(SIGNING_SECRET, objects) == holders
    api = variables(objects["Deployment", "troupe-api"]["spec"])
    keys = [api[f"FISSION_INTERNAL_AUTH_SECRET{end}"]["secretKeyRef"] for end in ("", "_OLD")]
    assert [each["key"] for each in keys] == ["secret", "oldSecret"]


def test_an_upgrade_keeps_the_storage_service_and_its_key(lab):
    objects = documents(into=NAME)

    assert ("Service", "troupe-storage") in objects
    installed = lab.collection("secrets", NAME).get(SIGNING_SECRET)
    assert objects["Secret", SIGNING_SECRET]["data"] == installed["data"]


def test_a_second_release_leaves_the_uploads_to_the_first(space):
    objects = documents(into=space.namespace)

    assert ("Deployment", "troupe-api") in objects
    assert mentioning("fission-storage", objects) == mentioning(SIGNING_SECRET, objects) == set()


def test_a_key_that_another_made_is_used_and_left_alone(space):
    space.secrets.create(resources.secret(SIGNING_SECRET, secret="theirs"))

    objects = documents("fissionCli.uploads=true", into=space.namespace)

    assert ("Secret", SIGNING_SECRET) not in objects
    assert ("Deployment", "troupe-api") in mentioning(SIGNING_SECRET, objects)
