import re

from sourcevet import Audit, SourceAudit
from sourcevet.cli import _terminal
from sourcevet.cli._verdicts import print_audit

EVIDENCE = "Where age >= 50 it gives 'yes' to most rows, " * 4 + "and the majority does not."


def audit_of(*sources):
    found = (SourceAudit(name, 10, verdict, 0.5, 0.4, 0.6, EVIDENCE) for name, verdict in sources)
    return Audit(tuple(found), "default", "classification", "as requested", 0.05)


def test_the_table_is_short_for_ten_thousand_sources(capsys):
    verdicts = ["rejected"] * 500 + ["trusted"] * 9500
    print_audit(audit_of(*((f"s{n}", verdict) for n, verdict in enumerate(verdicts))))
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) < 55
    assert lines[0] == "1. Drop 500 sources (5,000 rows)"
    assert lines[1].strip() == f"s0: {EVIDENCE}"
    assert sum(EVIDENCE in line for line in lines) == 20
    assert "9,975 more sources: 480 rejected and 9,495 trusted" in lines[-3]
    assert lines[-1].startswith("Rejected 500 of 10,000 sources")


def test_on_a_narrow_screen_the_whole_sentence_is_wrapped(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "50")
    print_audit(audit_of(("a", "rejected")))
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("   ")]
    assert max(map(len, lines)) <= 50
    assert " ".join(lines).split() == ["a:", *EVIDENCE.split()]


def test_markup_and_escape_codes_stay_text(capsys):
    print_audit(audit_of(("[red]a[/] :smile:", "rejected"), ("\x1b[2J\rb", "trusted")))
    out = capsys.readouterr().out
    assert "[red]a[/] :smile:" in out
    assert r"\x1b[2J\rb" in out
    assert not re.search("[\x1b\r]", out)


def test_wide_characters_keep_columns_aligned(capsys):
    _terminal.print_table(["name", "n"], [["日本語", 5], ["ab", 100]], "lr")
    assert capsys.readouterr().out == "name      n\n日本語    5\nab      100\n"


def test_progress_goes_to_standard_error_and_only_on_long_work(capsys, monkeypatch):
    with _terminal.progress() as update:
        monkeypatch.setattr(_terminal, "_QUIET_SECONDS", 1e9)
        update("Quick", 0, 1)
        monkeypatch.setattr(_terminal, "_QUIET_SECONDS", -1)
        update("Slow", 0, 2)
        update("Slow", 1, 2)
    assert tuple(capsys.readouterr()) == ("", "Slow...\n")


def test_a_screen_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with _terminal.progress() as update:
        update("Checking [rows]", 1, 2)
    out, err = capsys.readouterr()
    assert not out
    assert "Checking [rows]" in err
    assert "━" in err
