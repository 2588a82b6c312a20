"""A release of the Helm chart in the lab, as Kubernetes sees it."""

import base64
import json

from harness.api import Object
from harness.binary import REPOSITORY
from harness.lab import Lab, run
from harness.pods import Pod
from harness.waiting import eventually

CHART = REPOSITORY / "deploy" / "chart"
ROLES = ("router", "pool", "triggers", "api")
RUNTIME_IMAGES = {
    "python-env": "localhost/python-env:lab",
    "node-env": "localhost/node-env:lab",
    "binary-env": "localhost/binary-env:lab",
    "python-builder": "localhost/python-builder:lab",
    "node-builder": "localhost/node-builder:lab",
    "nodejs-builder": "localhost/node-builder:lab",
    "binary-builder": "localhost/binary-builder:lab",
    "puppet": "localhost/python-env:lab",
}
_LAB_VALUES = {
    "image": {"repository": "localhost/troupe", "tag": "lab", "pullPolicy": "IfNotPresent"},
    "runtimeImages": RUNTIME_IMAGES,
    "persistence": {"enabled": True, "existingClaim": "archives"},
    "drainDelaySeconds": 2,
    # The lab's few cores must have room for two sets of nodes.
    "resources": {"requests": {"cpu": "10m"}},
}


def replicas(**counts: int) -> Object:
    """The chart's values for so many nodes of each role."""
    return {role: {"replicas": count} for role, count in counts.items()}


class Release:
    """Its namespace and its volume have its name."""

    def __init__(self, lab: Lab, name: str) -> None:
        self.name = name
        self.volume = lab.folder / "volumes" / name
        self.pods = lab.collection("pods", name)
        self._lab = lab

    def apply(self, values: Object) -> None:
        """Installs or upgrades it, with these values beside the lab's own. It waits for no pod."""
        self._lab.create_namespace(self.name)
        if not self.volume.exists():
            self._provide_volume()
        helm = ["helm", "upgrade", "--install", self.name, CHART, "--namespace", self.name]
        run(*helm, "--values", "-", stdin=json.dumps(_LAB_VALUES | values))

    def nodes(self) -> list[Pod]:
        items = self.pods.items(labelSelector="app.kubernetes.io/component=node")
        return [Pod(item) for item in items]

    def await_nodes(self) -> list[Pod]:
        """Returns the nodes once each Deployment has its latest, all ready, and no others."""
        nodes: list[Pod] = []

        def rolled_out() -> bool:
            deployments = self._lab.collection("deployments", self.name).items()
            nodes[:] = self.nodes()
            complete = len(nodes) == sum(each["spec"]["replicas"] for each in deployments)
            return complete and all(map(_is_current, deployments)) and all(n.ready for n in nodes)

        try:
            eventually(rolled_out, "the nodes to be ready")
        except AssertionError as failure:
            raise AssertionError(f"{failure}: {nodes}") from None
        return nodes

    def holder(self, role: str) -> str:
        """The name of the pod that has the role's Lease, if any."""
        lease = self._lab.collection("leases", self.name).get(f"{self.name}-{role}")
        return str(lease.get("spec", {}).get("holderIdentity") or "").partition("_")[0]

    def secret(self, suffix: str) -> dict[str, str]:
        data = self._lab.collection("secrets", self.name).get(f"{self.name}-{suffix}")["data"]
        return {key: base64.b64decode(value).decode().strip() for key, value in data.items()}

    def service_url(self, service: str = "router") -> str:
        spec = self._lab.collection("services", self.name).get(service)["spec"]
        return f"http://{spec['clusterIP']}:{spec['ports'][0]['port']}"

    def _provide_volume(self) -> None:
        self._lab.control("volume", self.name)
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": spec}
        self._lab.apply({**claim, "metadata": {"name": "archives"}}, namespace=self.name)


def _is_current(deployment: Object) -> bool:
    status = deployment["status"]
    seen = status.get("observedGeneration") == deployment["metadata"]["generation"]
    return bool(seen and status.get("updatedReplicas", 0) == status.get("replicas", 0))
