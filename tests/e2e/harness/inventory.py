"""Everything that a namespace holds, in forms that can be compared."""

from harness import resources
from harness.api import HISTORY, PLURALS, Collection, Object
from harness.space import Space
from harness.waiting import settles


def collection(space: Space, plural: str) -> Collection:
    return space.installation.objects.collection(plural, space.namespace)


def create(space: Space, *documents: Object) -> None:
    for resource in documents:
        collection(space, resource["kind"].lower() + "s").create(resource)


def objects(space: Space) -> dict[str, Object]:
    """By `plural/name`."""
    return {
        f"{plural}/{item['metadata']['name']}": item
        for plural in PLURALS
        for item in collection(space, plural).items()
    }


def names(space: Space, *, with_history: bool = False) -> set[str]:
    history = HISTORY if with_history else ()
    return set(objects(space)) | {
        f"{plural}/{name}" for plural in history for name in collection(space, plural).names()
    }


def contents(space: Space) -> dict[str, Object]:
    """What users wrote, without what a store or a node adds."""
    return {
        name: {key: item["metadata"].get(key) or {} for key in ("labels", "annotations")}
        | {key: item[key] for key in ("spec", "data", "binaryData") if key in item}
        for name, item in objects(space).items()
    }


def versions(space: Space) -> dict[str, str]:
    """Each resourceVersion, once the nodes have written their verdict on every object."""
    settles(lambda: [name for name, item in objects(space).items() if not _is_judged(item)], [])
    return {name: item["metadata"]["resourceVersion"] for name, item in objects(space).items()}


def quiet_objects(function: str, route: str, namespace: str) -> list[Object]:
    """A timer, a queue trigger, a watch and a canary, none of which has cause to act.

    The canary waits for a successor to `route`, and comes with the function that it would leave.
    """
    calls = resources.calling(function)
    queue = {"mqtkind": "fission", "messageQueueType": "kafka", "topic": "orders"}
    metadata = {"metadata": {"consumerGroup": "shop"}}
    specs = {
        ("TimeTrigger", "yearly"): {"cron": "@yearly", "method": "PUT", "subpath": "/a", **calls},
        ("MessageQueueTrigger", "orders"): queue | metadata | calls,
        ("KubernetesWatchTrigger", "jobs"): {"namespace": namespace, "type": "job", **calls},
    }
    triggers = [
        {"apiVersion": "fission.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
        for (kind, name), spec in specs.items()
    ]
    old = resources.function("old", package={"packageref": {"name": function}})
    return [*triggers, old, resources.canary("careful", f"{route}-split", newfunction=function)]


def _is_judged(item: Object) -> bool:
    conditions = item.get("status", {}).get("conditions", [])
    generation = item["metadata"].get("generation")
    return "spec" not in item or any(
        (each["type"], each.get("observedGeneration")) == ("Ready", generation)
        and each["status"] != "Unknown"
        for each in conditions
    )
