"""What `make install` and `make deb` deliver works with the checkout gone."""

import gzip
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import BUILD, NOBODY, ROOT, Backtalk
from test_docs import links


def output(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture
def prefix(tmp_path):
    env = os.environ | {"DESTDIR": str(tmp_path / "stage")}
    output("cmake", "--install", BUILD, "--prefix", "/opt/tools", env=env)
    return tmp_path / "stage/opt/tools"


@pytest.fixture
def deb(tmp_path):
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path / "deb")
    (package,) = (tmp_path / "deb").glob("*.deb")
    return package


def commands(backtalk):
    names = re.findall(r"^  ([a-z+]+) ", backtalk("--help").stdout, re.M)
    assert "cc" in names
    return names


def options(backtalk, command):
    return re.findall(r"^ +(?:-., )?(--[a-z-]+)", backtalk("help", command).stdout, re.M)


def test_every_command_has_examples(backtalk):
    for name in commands(backtalk):
        assert "Examples:" in backtalk("help", name).stdout


def test_the_man_page_has_every_command_and_option(backtalk, prefix):
    source = gzip.decompress((prefix / "share/man/man1/backtalk.1.gz").read_bytes()).decode()
    groff = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n"]
    page = subprocess.run(groff, input=source, capture_output=True, text=True)
    assert page.stderr == ""
    sections = dict(re.findall(r"^   backtalk (\S+)(.*?)(?=^ {0,3}\S)", page.stdout, re.M | re.S))
    assert list(sections) == commands(backtalk)
    for name, text in sections.items():
        assert set(options(backtalk, name)) - set(text.split()) == {"--help"}


def test_the_installed_pages_link_only_to_what_is_installed(prefix):
    pages = list((prefix / "share/doc/backtalk").rglob("*.md"))
    assert len(pages) > 20
    assert [target for page in pages for target, _ in links(page) if not target.exists()] == []


def test_pkg_config_builds_a_harness_with_another_compiler(prefix):
    Path("main.c").write_text(
        "#include <backtalk.h>\n"
        "int main(void) { return backtalk_flight(BACKTALK_SERVER, (char[8]){0}, 5, 8); }\n"
    )
    env = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    output("sh", "-c", "gcc main.c $(pkg-config --cflags --libs backtalk)", env=env)
    assert subprocess.call(["./a.out"]) == 5


@pytest.mark.parametrize(
    "line, expected",
    [
        ("fu", "fuzz"),
        ("help rep", "replay"),
        ("fuzz --stop", "--stop-on-finding"),
        ("fuzz --executor re", "rewind"),
        ("fuzz -p ft", "ftp"),
        ("fuzz -- backtalk-c", "backtalk-cc"),
    ],
)
def test_bash_completes(prefix, line, expected):
    script = f"""
        source {prefix}/share/bash-completion/completions/backtalk
        COMP_WORDS=(backtalk {line})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _backtalk backtalk "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        echo "${{COMPREPLY[@]}}"
    """
    offered = output("bash", "-c", script, env={"PATH": f"{prefix}/bin:/usr/bin:/bin"}).split()
    assert expected in offered
    assert all(word.startswith(line.split()[-1]) for word in offered)


def without_the_checkout(program):
    """Runs as an ordinary user, in a mount namespace where empty folders cover the checkout."""
    uid = os.geteuid() or NOBODY
    os.chown(".", uid, -1)
    cover = f'mount -t tmpfs none "{BUILD}"; mount -t tmpfs none "{ROOT}"; exec "$@"'
    if os.geteuid() == 0:
        enter, leave = [], ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
    else:
        enter, leave = ["-r"], ["unshare", f"--map-user={uid}", f"--map-group={os.getegid()}"]
    return Backtalk(program).under("unshare", "-m", enter, "sh", "-ec", cover, "sh", leave)


def test_the_demo_runs_from_an_installed_prefix(prefix):
    demo = without_the_checkout(prefix / "share/doc/backtalk/examples/demo/run")
    done = demo(prefix / "bin/backtalk", "demo", "--random-seed", 1, timeout=300)
    assert "heap-use-after-free" in done.stdout
    assert "reproduced" in done.stdout


def test_a_run_outlasts_an_upgrade_of_the_command(prefix, build_target):
    command = prefix / "bin/backtalk"
    Path("tunable.conf").write_text("")
    Path("seed.talk").write_text('> "LIST things\\n"\n')
    options = ["-i", "seed.talk", "--vary-args", "--stop-on-finding", "--execs", 200000]
    server = [build_target("tunable"), "-c", "tunable.conf"]
    run = Backtalk(command).start("fuzz", "--no-guess", "--random-seed", 1, options, "--", server)
    assert "Fuzzing" in run.stderr.readline()
    os.replace(shutil.copy(command, prefix / "bin/new"), command)

    said = run.communicate(timeout=120)
    assert run.returncode == 1, said
    (report,) = Path("backtalk-out").glob("findings/*/report.txt")
    assert "Confirmed" in report.read_text() and f"{command} replay" in report.read_text()


def test_the_deb_names_its_libraries_and_leads_from_a_capture_to_a_report(
    deb, backtalk, real_server
):
    output("dpkg-deb", "-x", deb, "root")
    depends = [item.split()[0] for item in output("dpkg-deb", "-f", deb, "Depends").split(",")]
    provided = {Path(path).name for path in output("dpkg", "-L", *depends).split()}
    needed = re.findall(r"NEEDED +(\S+)", output("objdump", "-p", "root/usr/bin/backtalk"))
    assert needed and set(needed) <= provided

    server = real_server("proftpd", uid=os.geteuid() or NOBODY)
    backtalk("export", "--format", "pcap", server.seeds / "browse.talk", "-o", "captures")
    installed = without_the_checkout("root/usr/bin/backtalk")
    installed("import", "captures/browse.pcap", "-o", "seeds")
    installed("fuzz", "-i", "seeds", "--execs", 200, "--random-seed", 1, "--", server, status=None)
    installed("report")
    assert "PASS → 230" in Path("backtalk-out/report.html").read_text()
