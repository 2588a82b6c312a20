"""No admin route answers without the token."""

import stat

import pytest

from harness.api import PLURALS
from harness.client import request

pytestmark = pytest.mark.sanitize


def admin_routes(space):
    for plural in PLURALS:
        path = space.api.collection(plural, space.namespace).path
        yield "GET", space.api.collection(plural).path
        yield from [("GET", path), ("GET", f"{path}?watch=true"), ("POST", path)]
        yield from [(method, f"{path}/hello") for method in ("GET", "PUT", "PATCH", "DELETE")]
        yield "PUT", f"{path}/hello/status"
    for method in ("GET", "HEAD", "POST", "DELETE"):
        yield method, f"/v1/archive?id={'0' * 64}"
    yield from [
        ("GET", "/v1/archive"),
        ("GET", "/admin/actors"),
        ("GET", "/admin/nodes"),
        ("POST", "/admin/actors/restart?kind=router&name=router"),
        ("GET", f"/admin/logs/{space.namespace}/hello"),
        ("GET", f"/fission-function/{space.namespace}/hello"),
        ("OPTIONS", f"/fission-function/{space.namespace}/hello"),
        ("GET", "/healthz/../admin/actors"),
        ("GET", "/admin/actors?/healthz"),
        ("GET", "/no/such/route"),
    ]


@pytest.mark.parametrize(
    "credentials",
    [
        pytest.param(lambda token: None, id="none"),
        pytest.param(lambda token: "Bearer ", id="empty"),
        pytest.param(lambda token: "Bearer " + "x" * len(token), id="wrong"),
        pytest.param(lambda token: f"Bearer {token[:-1]}", id="too short"),
        pytest.param(lambda token: f"Bearer {token}x", id="too long"),
        pytest.param(lambda token: f"Basic {token}", id="another scheme"),
    ],
)
def test_every_admin_route_needs_the_token(installation, space, hello, credentials):
    authorization = credentials(installation.token)
    headers = {"Authorization": authorization} if authorization else {}

    statuses = {
        (method, target): request(installation.admin_url, method, target, None, headers).status
        for method, target in admin_routes(space)
    }

    assert {route: status for route, status in statuses.items() if status != 401} == {}
    assert space.functions.names() == ["hello"]
    assert hello.workers() == []


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_health_needs_no_token(installation, path):
    assert request(installation.admin_url, "GET", path).status == 200


@pytest.mark.cluster
def test_the_public_listener_serves_no_admin_route_even_with_the_token(installation, space, hello):
    headers = installation.api.authorization

    statuses = {
        installation.request(method, target, headers=headers).status
        for method, target in admin_routes(space)
    }

    assert statuses == {404}


@pytest.mark.local
def test_each_node_has_its_own_token_that_only_its_owner_can_read(new_node):
    first, second = new_node().start(), new_node().start()

    assert first.token != second.token
    assert stat.S_IMODE((first.data_dir / "admin-token").stat().st_mode) == 0o600
    assert first.token not in first.log() + (first.data_dir / "node.json").read_text()
