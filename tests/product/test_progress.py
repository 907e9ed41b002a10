"""A build says what it is doing on a terminal, and how far a long check is in a log."""

import torch

import rushlight
from rushlight import progress


def test_the_function_shows_its_stages_only_on_a_terminal(monkeypatch, capsys):
    rushlight.build(torch.relu, torch.ones(2))
    assert capsys.readouterr().err == ""
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    rushlight.build(torch.relu, torch.ones(2))
    assert "Checking against PyTorch: trial 2 of 2" in capsys.readouterr().err


def test_a_log_hears_of_parts_only_once_a_stage_is_long(monkeypatch, capsys):
    now = [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with progress.shown():
        progress.begin("Checking")
        for seconds in progress.counted([1, 60, 1, 1], "trial"):
            now[0] += seconds
    assert capsys.readouterr().err == "Checking...\nChecking: trial 3 of 4...\n"
