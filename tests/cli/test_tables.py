import sys

from surehand.cli.output import print_table

ROWS = [("天气", "查询一个城市今天和明天的天气", 1), ("pay", "[bold]Pay\x1b an invoice now", None)]


def test_columns_line_up_in_both_scripts(capsys):
    print_table(("Name", "About", "N"), ROWS)
    assert capsys.readouterr().out.splitlines() == [
        "Name  About                         N",
        "天气  查询一个城市今天和明天的天气  1",
        "pay   [bold]Pay\\x1b an invoice now",
    ]


def test_a_terminal_gets_wrapped_cells(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "25")
    print_table(("Name", "About", "N"), ROWS[:1])
    assert capsys.readouterr().out.splitlines()[1:] == ["天气  查询一个城市今天  1", "      和明天的天气"]
