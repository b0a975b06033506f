"""Files as they come back from other systems and editors."""

from findings_support import findings, verdict, write_talk


def test_a_finding_that_was_checked_out_on_windows_is_whole(backtalk, build_target):
    write_talk("seed.talk", "NAME much too long")
    backtalk("fuzz", "-o", "out", "-i", "seed.talk", "--execs", 1, "--", build_target("shallow"),
             status=1)
    (folder,) = findings()
    for file in folder.iterdir():
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    mended = build_target("shallow", "-DFIXED")
    assert "reproduced" in verdict(backtalk("replay", folder, status=1))
    assert "passed" in verdict(backtalk("replay", folder, "--", mended))

    case = folder / "case.talk"
    case.write_bytes(case.read_bytes().replace(b'> "NAME', b'> "SAME'))
    backtalk("replay", folder, "--", mended, status={2, 3})
