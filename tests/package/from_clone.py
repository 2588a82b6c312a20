#!/usr/bin/env python3
"""Follows the README in a bare Debian root, as an ordinary user with sudo. It needs root.

It clones the last commit, runs scripts/run and scripts/test, installs, deletes the clone, and calls
a function of each runtime. It compiles everything, so it is no part of scripts/test.
"""

import argparse
import shlex
import shutil
import subprocess
from pathlib import Path

import bare_root
import examples

REPOSITORY = Path(__file__).resolve().parents[2]
MIRROR_SETTINGS = ["PIP_INDEX_URL", "PIP_CERT", "NPM_CONFIG_REGISTRY", "NODE_EXTRA_CA_CERTS"]
AUTHORITIES = "/usr/local/share/ca-certificates"

# The root shares this machine's network, where the usual ports may be taken.
RUN_EXAMPLE = r"""
cd troupe
TROUPE_LISTEN=127.0.0.1:0 TROUPE_ADMIN_LISTEN=127.0.0.1:0 scripts/run > >(tee ~/run.log) &
until suggestion=$(grep -sE '^ +curl ' ~/run.log); do
  kill -0 $!
  sleep 0.2
done
test "$($suggestion --silent)" = 'Hello, world!'
kill $!
wait $!
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repository", type=Path, default=REPOSITORY, help="another one to clone")
    parser.add_argument(
        "--ccache", type=Path, metavar="DIR", help="start with a copy of this cache"
    )
    parser.add_argument("test", nargs="*", help="arguments for scripts/test, after --")
    arguments = parser.parse_args()
    if subprocess.call([Path(__file__).with_name("prepare")]):
        raise SystemExit(1)

    with bare_root.started(
        bare_root.satisfying(bare_root.base(), "git, sudo"), online=True
    ) as root:
        furnish(root, arguments.repository, arguments.ccache)
        step(root, "git clone", "git -c advice.detachedHead=false clone file:///srv/troupe.git")
        step(root, "scripts/run", RUN_EXAMPLE)
        step(root, "scripts/test", f"cd troupe; scripts/test {shlex.join(arguments.test)}")
        step(root, "cmake --install", "sudo cmake --install troupe/build; sudo rm -rf troupe")
        url = examples.start_node(root)
        step(root, "The examples", examples.deployment("/usr/local"))
        answers = examples.answers(root, url)
        assert answers == examples.ANSWERS, answers
    print("==> Passed")


def furnish(root: bare_root.Root, repository: Path, ccache: Path | None) -> None:
    """Adds the repository, the right to sudo, and the authorities of this machine's mirrors."""
    home = f"/home/{bare_root.USER}"
    bundle = subprocess.check_output(["git", "-C", repository, "bundle", "create", "-", "HEAD"])
    root.path("/srv/bundle").write_bytes(bundle)
    root.path("/etc/sudoers.d/user").write_text(
        f'{bare_root.USER} ALL=(ALL) NOPASSWD: ALL\nDefaults env_keep += "*_proxy *_PROXY"\n'
    )
    if Path(AUTHORITIES).is_dir():
        shutil.copytree(AUTHORITIES, root.path(AUTHORITIES), dirs_exist_ok=True)
    if ccache:
        shutil.copytree(ccache, root.path(f"{home}/.cache/ccache"))
    root.run(
        f"""
        echo "127.0.0.1 $HOSTNAME" >>/etc/hosts
        git clone --quiet --bare /srv/bundle /srv/troupe.git
        chown -R {bare_root.USER}: /srv/troupe.git {home}
        """,
        "root",
    )


def step(root: bare_root.Root, title: str, script: str) -> None:
    print(f"==> {title}", flush=True)
    settings = [bare_root.proxy_settings(), bare_root.exports(MIRROR_SETTINGS)]
    if subprocess.call(root.command("\n".join([*settings, script])), stdin=subprocess.DEVNULL):
        raise SystemExit(f"Failed: {title}")


if __name__ == "__main__":
    main()
