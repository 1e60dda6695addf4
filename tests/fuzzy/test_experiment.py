from lattinet.experiments import convergence


def test_the_report_bears_out_the_theorems(monkeypatch):
    monkeypatch.setattr(convergence, "_TRIALS", 100)
    report = convergence.perceptron()
    trace, random_sets, stalls = report.sections
    assert trace.rows[-1] == [10, "0.67", "0.48", "0.00"]
    first, second, (_, guaranteed, gradient, *rest) = random_sets.rows
    assert first[1:] == second[1:] == [100, 100, 100, 100, 0]
    assert guaranteed <= gradient < 100
    assert rest == [100, 100, 0]
    expected = [[condition, "stalls", "solved", "solved"] for condition in ("a", "b", "I", "II")]
    assert [row[2:] for row in stalls.rows] == expected
    assert report.pictures["perceptron"]().axes[0].get_title() == "Weights over training"
