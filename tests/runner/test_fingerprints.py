import numpy as np

from bothways.runner.fingerprints import fingerprint, is_users


def test_a_fingerprint_follows_the_code_and_data_of_a_closure():
    def made(data, labels=frozenset("abc"), sign=1):
        class Local:
            factor = sign

        return fingerprint("", lambda: (data, labels, Local))

    data = np.arange(5.0)
    assert made(data) == made(data.copy(), frozenset("cba"))
    assert made(data) not in (made(data + 1), made(data, frozenset("ab")), made(data, sign=-1))
    assert fingerprint("", lambda: 1) != fingerprint("", lambda: 2)


def test_a_library_is_known_wherever_it_is_installed(tmp_path):
    (tmp_path / "lib-1.0.dist-info").mkdir()
    (tmp_path / "lib-1.0.dist-info" / "RECORD").write_text("lib/core.py,sha256=0,1\n")
    (tmp_path / "linked").symlink_to(np.__path__[0])
    for name in ("lib/core.py", "linked/version.py", "opt/site-packages/other.py"):
        assert not is_users(str(tmp_path / name))
    assert is_users(str(tmp_path / "mine.py"))
