from lattinet.experiments import learning


def test_the_outstar_report_matches_the_textbook():
    rows = learning.outstar().sections[0].rows
    assert [row[1:] for row in rows] == [[v] * 3 for v in ("0.1774", "0.3548", "0.5322", "0.7097")]


def test_the_timed_rules_give_the_same_change(monkeypatch):
    monkeypatch.setattr(learning, "_LAYERS", [(3, 5)])
    [row] = learning.kohonen().sections[0].rows
    assert (row[0], row[-1]) == ("3 x 5", "yes")
