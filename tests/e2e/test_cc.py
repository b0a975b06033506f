"""`backtalk cc` and `c++` as the compiler of other people's build systems."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import BUILD, TARGETS

SANITIZE = "-fsanitize=address,undefined"
each_compiler = pytest.mark.parametrize("compiler", ["clang", "gcc"])


def shell(script, compiler="clang", check=True, **env):
    path = f"{BUILD}:{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "BACKTALK_CC": compiler, "MAKEFLAGS": ""} | env
    done = subprocess.run(["sh", "-ec", script], env=env, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def is_instrumented(path, function, compiler):
    """The stub is in every program, so look at what the compiler itself left."""
    if compiler == "clang":
        return "__sancov_cntrs" in shell(f"readelf -SW {path}").stdout
    return "cov_trace_pc" in shell(f"objdump --disassemble={function} {path}").stdout


@pytest.fixture
def project(tmp_path):
    shutil.copytree(TARGETS / "project", tmp_path, dirs_exist_ok=True)


@each_compiler
@pytest.mark.parametrize("flags", ["", SANITIZE])
@pytest.mark.parametrize("script", ["make -f plain.mk", "cmake -G Ninja . && ninja"])
def test_a_program_and_its_shared_library_are_built(project, compiler, flags, script):
    flags += " -Wall -Werror"
    shell(script, compiler, CC="backtalk cc", CFLAGS=flags, LDFLAGS="-Wl,--no-undefined")
    assert shell("./hello world").stdout == "hello, world\n"
    assert is_instrumented("hello", "main", compiler)
    assert is_instrumented("libgreet.so", "greet", compiler)


@each_compiler
def test_a_library_may_be_linked_by_a_plain_compiler(project, compiler):
    shell("backtalk cc -fPIC -c greet.c; cc -shared greet.o -o libgreet.so", compiler)
    shell("backtalk cc hello.c ./libgreet.so -o hello", compiler)
    assert shell("./hello world").stdout == "hello, world\n"


@pytest.mark.parametrize("compiler, flags", [("clang", SANITIZE), ("gcc", "")])
def test_autoconf_and_libtool_see_an_ordinary_compiler(project, compiler, flags):
    output = shell(f"autoreconf -i; ./configure CC=backtalk-cc CFLAGS={flags}; make", compiler)
    assert "checking for strlen... yes" in output.stdout
    assert "checking for no_such_function... no" in output.stdout
    assert shell("./hello world").stdout == "hello, world\n"
    assert is_instrumented(".libs/libgreet.so", "greet", compiler)


@each_compiler
def test_sanitizers_report_as_usual(project, compiler):
    shell(f"backtalk cc -O2 -D_FORTIFY_SOURCE=2 {SANITIZE} hello.c greet.c -o hello", compiler)
    assert "stack-buffer-overflow" in shell(f"./hello {'a' * 40}", check=False).stderr


@each_compiler
def test_the_chosen_compiler_may_bring_a_sanitizer(project, compiler):
    shell("backtalk cc hello.c greet.c -o hello", f"{compiler} {SANITIZE}")
    assert "stack-buffer-overflow" in shell(f"./hello {'a' * 40}", check=False).stderr


@each_compiler
def test_without_a_sanitizer_a_crash_stays_a_signal(compiler):
    Path("crash.c").write_text("int main(void) { return *(volatile int *)8; }\n")
    shell("backtalk cc crash.c", compiler)
    done = subprocess.run(["./a.out"], capture_output=True)
    assert (done.returncode, done.stderr) == (-signal.SIGSEGV, b"")


@each_compiler
def test_cxx_follows_the_choice_of_c_compiler_and_has_the_header(compiler):
    Path("main.cpp").write_text(
        "#include <backtalk.h>\n"
        "int main() {\n"
        "    char flight[8];\n"
        "    try { throw backtalk_flight(BACKTALK_SERVER, flight, 5, sizeof flight); }\n"
        "    catch (size_t len) { return len; }\n"
        "}\n"
    )
    shell("backtalk-c++ main.cpp", compiler)
    assert subprocess.call(["./a.out"]) == 5
    assert is_instrumented("a.out", "main", compiler)


@each_compiler
@pytest.mark.parametrize(
    "script",
    [
        "$CC -c hello.c greet.c; $CC hello.o greet.o",
        "$CC -c greet.c; ar rc libgreet.a greet.o; $CC hello.c -L . -l greet",
        "$CC -c hello.c greet.c; $CC -r hello.o greet.o -o both.o; $CC both.o",
        "$CC -S hello.c greet.c; $CC hello.s greet.s",
        "$CC -E hello.c >hello.i; $CC hello.i greet.c",
        "cat greet.c hello.c | $CC -I . -x c -",
        "echo \"-c 'hello.c' greet.c\" >args; $CC @args; $CC hello.o greet.o",
        "$CC greet.h -o header.pch; $CC hello.c greet.c",
        "$CC -flto -O2 hello.c greet.c",
        "$CC -static hello.c greet.c",
    ],
    ids="objects archive partial assembly preprocessed stdin response header lto static".split(),
)
def test_every_way_to_a_program_works_without_a_warning(project, compiler, script):
    assert shell(script, compiler, CC="backtalk-cc -Werror").stderr == ""
    assert shell("./a.out world").stdout == "hello, world\n"
    assert is_instrumented("a.out", "main", compiler)


@each_compiler
@pytest.mark.parametrize("query", ["--version", "-v", "-dumpmachine", "-print-prog-name=ld", ""])
def test_queries_are_answered_by_the_real_compiler(compiler, query):
    ours = shell(f"backtalk cc {query}", compiler, check=False)
    real = shell(f"{compiler} {query}", check=False)
    assert ours.returncode == real.returncode
    assert ours.stdout + ours.stderr == real.stdout + real.stderr


@pytest.mark.parametrize(
    "compiler, status, remedy",
    [
        ("absent-gcc", 3, "name the compiler in BACKTALK_CC"),
        ("backtalk-cc", 2, "Set BACKTALK_CC to the real compiler"),
    ],
)
def test_a_wrong_compiler_is_explained(project, compiler, status, remedy):
    done = shell("backtalk cc -c hello.c", compiler, check=False)
    assert done.returncode == status
    assert remedy in done.stderr
