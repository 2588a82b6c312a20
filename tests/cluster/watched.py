"""Objects for a watch to see, none of which runs anything, and the places that triggers keep."""

import json

from harness.api import Collection, Object
from harness.cluster import NAME
from harness.cluster_space import ClusterSpace
from harness.waiting import eventually

_POD = {"containers": [{"name": "idle", "image": "unused"}], "schedulerName": "nobody"}
_TEMPLATE = {"metadata": {"labels": {"app": "none"}}, "spec": _POD}
SPECS = {
    "Pod": _POD,
    "Service": {"clusterIP": "None"},
    "ReplicationController": {"replicas": 0, "template": _TEMPLATE},
    "Job": {"suspend": True, "template": {"spec": {**_POD, "restartPolicy": "Never"}}},
}


class Watched(Collection):
    def __init__(self, space: ClusterSpace, kind: str = "Service") -> None:
        lab = space.cluster.lab
        super().__init__(lab, lab.collection(f"{kind.lower()}s", space.namespace).path)
        self._spec = SPECS[kind]

    def add(self, name: str, **labels: str) -> Object:
        return self.create({"metadata": {"name": name, "labels": labels}, "spec": self._spec})

    def label(self, name: str, **labels: str | None) -> None:
        self.patch(name, {"metadata": {"labels": labels}})

    def remove(self, name: str) -> None:
        self.delete(name, propagationPolicy="Background")


class Place:
    """The ConfigMap of a timer or a watch."""

    def __init__(self, space: ClusterSpace, trigger: Object) -> None:
        self.config_maps = space.cluster.lab.collection("configmaps", NAME)
        self.name = f"{NAME}-position-{trigger['metadata']['uid']}"

    def read(self) -> Object:
        """An empty dictionary if there is none."""
        labels = f"troupe/installation={NAME},troupe/position=true"
        found = self.config_maps.items(
            labelSelector=labels, fieldSelector=f"metadata.name={self.name}"
        )
        return json.loads(*found[0]["data"].values()) if found else {}

    def await_first_list(self) -> None:
        """A watch has no version to go on from until it has announced all that it found."""
        eventually(lambda: int(self.read().get("version", 0)), "a place after the first list")
