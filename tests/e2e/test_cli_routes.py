"""`troupe route`."""

import uuid

from harness.space import received_path, served_by


def create(space, *flags, function="hello", status=0):
    return space.cli("route", "create", "--function", function, *flags, status=status)


def test_create_picks_a_name_and_get_and_adds_the_leading_slash(space, hello):
    output = create(space, "--url", space.path("/a").removeprefix("/")).stdout

    [name] = set(space.triggers.names()) - {"hello"}
    assert str(uuid.UUID(name)) == name
    assert output == f"trigger '{name}' created\n"
    assert space.triggers.get(name)["spec"]["methods"] == ["GET"]
    assert space.get("/a").status == 200


def test_flags_shape_the_route(installation, space, hello):
    flags = ["--keepprefix", "--method", "PUT", "--method", "POST", "--host", "shop.test"]
    create(space, "--prefix", space.path("/a"), *flags)
    path, host = space.path("/a/b"), {"Host": "shop.test"}

    assert received_path(installation.request("PUT", path, headers=host)) == path
    assert installation.request("POST", path, headers=host).status == 200
    assert installation.request("GET", path, headers=host).status == 405
    assert installation.request("POST", path).status == 404


def test_two_functions_take_weights_that_add_up_to_100(space, hello):
    space.deploy("other")
    flags = ["--name", "split", "--url", space.path("/a"), "--function", "other", "--weight", 0]

    assert "100" in create(space, *flags, "--weight", 90, status=1).stderr
    create(space, *flags, "--weight", 100)

    reference = space.triggers.get("split")["spec"]["functionref"]
    assert reference["functionweights"] == {"hello": 0, "other": 100}
    assert served_by(space.get("/a")) == "other"


def test_a_duplicate_in_any_namespace_is_refused(space, new_space, hello):
    create(space, "--name", "original", "--url", space.path("/a"))
    other = new_space()

    assert "original" in create(other, "--url", space.path("/a"), status=1).stderr
    assert other.triggers.names() == []


def test_a_template_that_differs_only_in_a_variables_name_is_refused(space, hello):
    assert create(space, "--name", "original", "--url", space.path("/d/{a}")).stderr == ""

    refusal = create(space, "--name", "second", "--url", space.path("/d/{b}"), status=1).stderr

    assert ("original" in refusal, space.triggers.names()) == (True, ["hello", "original"])


def test_a_missing_function_is_only_a_warning(space):
    result = create(space, "--name", "early", "--url", space.path("/a"), function="ghost")

    assert "ghost" in result.stderr
    assert space.triggers.names() == ["early"]


def test_the_next_call_sees_an_update(space, hello):
    space.deploy("other")
    create(space, "--name", "route", "--url", space.path("/old"))

    flags = ["--url", space.path("/new"), "--function", "other"]
    result = space.cli("route", "update", "--name", "route", *flags)

    assert result.stdout == "trigger 'route' updated\n"
    assert space.get("/old").status == 404
    assert served_by(space.get("/new")) == "other"


def test_routes_can_be_listed_and_deleted_by_function(space, hello):
    space.deploy("other")
    space.route("second", "other", relativeurl=space.path("/second"))

    rows = space.cli("route", "list", "--function", "other").stdout.splitlines()[1:]
    space.cli("route", "delete", "--function", "other")

    assert [row.split()[0] for row in rows] == ["other", "second"]
    assert space.triggers.names() == ["hello"]
    assert space.cli("route", "delete", "--name", "hello").stdout == "trigger 'hello' deleted\n"
    assert hello.call().status == 404


def test_deleting_by_an_empty_function_name_is_refused(space, hello):
    # A weighted route has no function name of its own, which an empty one must not match.
    weighted = {"type": "function-weights", "functionweights": {"hello": 100}}
    space.route("split", relativeurl=space.path("/a"), functionref=weighted)

    assert "--function" in space.cli("route", "delete", "--function", "", status=1).stderr

    assert space.triggers.names() == ["hello", "split"]
