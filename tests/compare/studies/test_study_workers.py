"""Studies on real processes: local workers, a Dask cluster on loopback, kills and Ctrl-C."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest

from mixcheck.compare import study
from mixcheck.compare.studies import cluster as study_cluster
from mixcheck.compare.studies import result as study_result
from mixcheck.compare.studies.folder import JOURNAL, read_journal
from mixcheck.data import InputError

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends signals to process groups")

REPLICATES = 16
SPEC = f"""
family = "binomial"
n = [30, 100]
trials = 20
replicates = {REPLICATES // 2}
sampler = {{draws = 200, tune = 100, chains = 2}}
truth = {{weight = [0.4, 0.6], p = [0.3, 0.7]}}
"""
MIXCHECK = [sys.executable, "-c", "from mixcheck.cli import main; main()"]


@pytest.fixture(scope="module", autouse=True)
def no_report():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(study_result, "report_files", lambda result: {})
        yield


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    path = tmp_path_factory.mktemp("spec") / "coins.toml"
    path.write_text(SPEC)
    return path


@pytest.fixture(scope="module")
def expected(spec):
    """results.csv from one worker that nothing disturbed."""
    return results_in(study(spec, spec.parent / "out", workers=1).folder)


def results_in(folder):
    return (folder / "results.csv").read_bytes()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def started(*command, cwd):
    """A process in a group of its own, as a shell would start it."""
    with subprocess.Popen(
        command, cwd=cwd, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def assert_resumes(spec, out, expected):
    before = read_journal(out)
    assert 0 < len(before) < REPLICATES
    study(spec, out, workers=1)
    assert results_in(out) == expected
    assert before.items() <= read_journal(out).items()  # timings and all, so none was run again


def test_a_killed_script_with_no_main_guard_resumes(spec, expected, tmp_path):
    script = f"from mixcheck.compare import study\nstudy({str(spec)!r}, 'out', workers=2)"
    (tmp_path / "script.py").write_text(script)
    with started(sys.executable, "script.py", cwd=tmp_path) as process:
        wait_until(lambda: len(read_journal(tmp_path / "out")) >= 3)
        assert len(psutil.Process(process.pid).children()) >= 2
        process.kill()
        process.communicate(timeout=30)  # the pipe closes only when every worker has gone too
    assert_resumes(spec, tmp_path / "out", expected)


def test_ctrl_c_stops_cleanly(spec, expected, tmp_path):
    with started(*MIXCHECK, "study", spec, "--out=out", "--workers=2", cwd=tmp_path) as process:
        wait_until(lambda: read_journal(tmp_path / "out"))
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert "run it again to resume" in errors
    assert "Traceback" not in errors and "Warning" not in errors
    assert_resumes(spec, tmp_path / "out", expected)


def test_a_cluster_that_loses_a_worker_gives_the_same_results(spec, expected, tmp_path):
    distributed = pytest.importorskip("distributed")
    out, elsewhere, loopback = tmp_path / "out", tmp_path / "elsewhere", "127.0.0.1"
    elsewhere.mkdir()
    with distributed.LocalCluster(
        n_workers=0,
        host=loopback,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{loopback}:0"},
    ) as cluster:
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        worker += ["--no-nanny", "--nthreads=1", f"--host={loopback}", "--no-dashboard"]
        worker += [f"--dashboard-address={loopback}:0"]
        with (
            ThreadPoolExecutor() as background,
            started(*worker, cwd=elsewhere) as doomed,
            started(*worker, cwd=elsewhere) as survivor,
        ):
            wait_until(lambda: len(cluster.scheduler.workers) == 2)
            for pid in (os.getpid(), doomed.pid, survivor.pid):
                sockets = psutil.Process(pid).net_connections()
                assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {loopback}
            running = background.submit(study, spec, out, scheduler=cluster.scheduler_address)
            wait_until(lambda: running.done() or len(read_journal(out)) >= 3)
            doomed.kill()
            assert len(read_journal(out)) < REPLICATES
            running.result(timeout=120)
            assert len(cluster.scheduler.workers) == 1
    assert results_in(out) == expected
    assert len((out / JOURNAL).read_bytes().splitlines()) == REPLICATES
    assert not list(elsewhere.iterdir())


@pytest.mark.parametrize(("scheme", "mute"), [("tcp", False), ("tcp", True), ("mistyped", False)])
def test_an_unreachable_scheduler_is_one_line(scheme, mute, spec, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(study_cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:  # bound, so that the port is no one else's
        ours.bind(("127.0.0.1", 0))
        if mute:  # like a dashboard, it takes the connection and never answers as Dask would
            ours.listen()
        with pytest.raises(InputError, match=r"^No Dask scheduler answers at .*\.$"):
            study(spec, tmp_path / "out", scheduler=f"{scheme}://127.0.0.1:{ours.getsockname()[1]}")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"scheduler": "unused"}, r'pip install "\.\[dask\]"'),
        ({"scheduler": "unused", "workers": 2}, "not both"),
        ({"workers": 0}, "workers must be"),
        ({"workers": 100_000}, "limit"),
    ],
)
def test_workers_that_cant_be_had_are_refused(spec, where, message, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=message):
        study(spec, tmp_path / "out", **where)
    assert not (tmp_path / "out").exists()


def test_json_is_alone_on_standard_output(spec, expected, capsys):
    from mixcheck.cli.study import study as command

    command(spec, spec.parent / "out", as_json=True)
    printed = capsys.readouterr().out
    assert printed == (spec.parent / "out" / "summary.json").read_text()
    assert sum(row["replicates"] for row in json.loads(printed)["verdicts"]) == REPLICATES


def test_importing_compare_stays_light():
    heavy = {"pandas", "dask", "joblib", "nutpie", "pymc"}
    check = f"import sys, mixcheck.compare; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "[]\n"
