"""Completions and the manual are where Debian's shells and `man` look for them."""

import pytest

import bare_root


@pytest.fixture(scope="module")
def root(dependencies, install):
    layers = bare_root.satisfying(dependencies, "bash-completion, fish, man-db, zsh")
    with bare_root.started(layers) as root:
        install(root)
        yield root


def test_bash_completes(root):
    offered = root.run("""
        set +e
        source /usr/share/bash-completion/bash_completion
        _completion_loader troupe
        COMP_LINE='troupe fn desc' COMP_POINT=14 _troupe
        echo "${COMPREPLY[@]}"
    """)

    assert offered == "describe\n"


def test_zsh_finds_the_completion(root):
    script = "autoload compinit; compinit -D; print $_comps[troupe]"

    assert root.run(f"zsh -fc '{script}'") == "_troupe\n"


def test_fish_completes(root):
    assert root.run("""fish -c 'complete -C "troupe fn desc"'""") == "describe\n"


def test_man_shows_the_manual_without_a_warning(root):
    page = root.run("man --warnings troupe 2>warnings")

    assert page.startswith("TROUPE(1)")
    assert "--drain-timeout" in page
    assert root.run("cat warnings") == ""
