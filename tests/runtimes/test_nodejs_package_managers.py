"""The Node.js builder with the real yarn and pnpm, which it fetches from a private registry."""

import base64
import hashlib
import io
import json
import tarfile

import pytest

from harness.package_index import TARBALL, PackageIndex
from runtime_process import REPOSITORY

pytestmark = pytest.mark.extended

TOKEN = "s3cr3t-t0ken"
INTEGRITY = "sha512-" + base64.b64encode(hashlib.sha512(TARBALL.read_bytes()).digest()).decode()

# The registry's newest version in this range cannot be downloaded, so a build needs the lock file.
YARN_CLASSIC = f"""# yarn lockfile v1

left-pad@^1.0.0:
  version "1.3.0"
  resolved "https://registry.yarnpkg.com/left-pad/-/left-pad-1.3.0.tgz"
  integrity {INTEGRITY}
"""
YARN_BERRY = """__metadata:
  version: 8

"left-pad@npm:^1.0.0":
  version: 1.3.0
  resolution: "left-pad@npm:1.3.0"
  languageName: node
  linkType: hard
"""
PNPM = f"""lockfileVersion: '9.0'
settings: {{autoInstallPeers: true, excludeLinksFromLockfile: false}}
importers:
  .:
    dependencies:
      left-pad: {{specifier: ^1.0.0, version: 1.3.0}}
packages:
  left-pad@1.3.0:
    resolution: {{integrity: {INTEGRITY}}}
snapshots:
  left-pad@1.3.0: {{}}
"""


class RegistryWithManager(PackageIndex):
    """Also offers a package of the repository's node_modules, and a left-pad that is not there."""

    def __init__(self, name):
        super().__init__(npm_token=TOKEN)
        folder = REPOSITORY / "node_modules" / name
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz", compresslevel=1) as tar:
            tar.add(folder, "package")
        manifest = json.loads((folder / "package.json").read_text())
        manifest["dist"] = {"tarball": f"{self.url}/manager.tgz"}
        self._npm_pages["/manager.tgz"] = "application/octet-stream", packed.getvalue()
        self._offer(manifest, {})

        versions = json.loads(self._npm_pages["/left-pad"][1])["versions"]
        absent = {"tarball": f"{self.url}/absent.tgz"}
        self._offer({"name": "left-pad", "version": "1.9.0", "dist": absent}, versions)

    def _offer(self, latest, others):
        name, version = latest["name"], latest["version"]
        listing = {"name": name, "dist-tags": {"latest": version}}
        listing["versions"] = others | {version: latest}
        page = "application/json", json.dumps(listing).encode()
        self._npm_pages["/" + name.replace("/", "%2f")] = page


@pytest.mark.parametrize(
    ("package", "lock", "text"),
    [
        ("yarn", "yarn.lock", YARN_CLASSIC),
        ("@yarnpkg/cli-dist", "yarn.lock", YARN_BERRY),
        ("pnpm", "pnpm-lock.yaml", PNPM),
    ],
    ids=["yarn-classic", "yarn-berry", "pnpm"],
)
def test_a_lock_file_is_honoured_once_and_then_cached(builder, tmp_path, package, lock, text):
    scripts = {"make": "echo made >made", "build": f"{lock[:4]} run make"}
    manifest = {"dependencies": {"left-pad": "^1.0.0"}, "scripts": scripts}
    source = {"package.json": json.dumps(manifest), lock: text}
    with RegistryWithManager(package) as registry:
        variables = registry.variables | {
            "NPM_REGISTRY": registry.address,
            "NPM_TOKEN": TOKEN,
            "BUILD_CACHE": str(tmp_path / "cache"),
        }
        fresh = builder("nodejs").build(source, **variables)
    assert (fresh.status, registry.downloads) == (0, ["manager.tgz", TARBALL.name])
    assert fresh.files["made"] == b"made\n"
    assert registry.address.encode() not in fresh.files[lock]
    assert "node_modules/left-pad/index.js" in fresh.files
    assert builder("nodejs").build(source, **variables).files == fresh.files
