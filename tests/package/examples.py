"""The installed examples, deployed with the installed command."""

ANSWERS = {"python": "Hello, python!\n", "nodejs": "Hello, nodejs!\n", "binary": "QUIET"}

_SOURCES = {"python": "hello.py", "nodejs": "hello.mjs", "binary": "shout.sh"}
_IMAGES = {"python": "python-env", "nodejs": "node-env", "binary": "binary-env"}


def start_node(root, command="troupe"):
    """As the ordinary user, on free ports and with the sandbox. Returns its URL."""
    return root.run(f"""
        {command} serve --sandbox on --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0 &>node.log &
        description=.local/state/troupe/node.json
        until grep -Eqs '"pid": *'$!'[^0-9]' $description; do
          kill -0 $! || {{ cat node.log; exit 1; }}
          sleep 0.05
        done
        sed -En 's/.*"url": *"([^"]*)".*/\\1/p' $description
    """).strip()


def deployment(prefix="/usr", languages=tuple(ANSWERS)):
    """A script."""
    return "\n".join(
        f"""
        {prefix}/bin/troupe env create --name {name} --image ghcr.io/fission/{_IMAGES[name]} \\
          --poolsize 0
        {prefix}/bin/troupe fn create --name {name} --env {name} --url '/{name}/{{name}}' \\
          --method POST --code {prefix}/share/doc/troupe/examples/{name}/{_SOURCES[name]}
        """
        for name in languages
    )


def answers(root, url, languages=tuple(ANSWERS)):
    return {name: root.fetch("--data", "quiet", f"{url}/{name}/{name}") for name in languages}
