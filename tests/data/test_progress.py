from mixcheck.data import silence
from mixcheck.data.progress import progress


def run_stage(monkeypatch, seconds_a_unit, compiling=0):
    now = [0.0]
    monkeypatch.setattr("mixcheck.data.progress.monotonic", lambda: now[0])
    with progress("Sampling", 100) as update:
        now[0] += compiling
        for finished in range(1, 101):
            now[0] += seconds_a_unit
            update(finished)


def test_a_stage_of_minutes_says_so_once_and_a_short_one_doesnt(monkeypatch, capsys):
    run_stage(monkeypatch, seconds_a_unit=0.5)
    run_stage(monkeypatch, seconds_a_unit=0.5, compiling=20)
    with silence():
        run_stage(monkeypatch, seconds_a_unit=3)
    assert capsys.readouterr().err == ""
    run_stage(monkeypatch, seconds_a_unit=3)
    assert capsys.readouterr().err == "Sampling will take about 5 minutes more.\n"
