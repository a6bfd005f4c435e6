from dataclasses import replace

from qfusion.runs import load_records

ONE_RUN = ("toy", "--seeds", "1", "-p", "model", "hybrid")


def test_a_full_rerun_finds_a_change_that_the_first_steps_miss(study, processes):
    assert processes.run("qfusion", "run", *ONE_RUN)[0] == 0
    code, output = processes.run("qfusion", "verify", *ONE_RUN, "--full")
    assert code == 0, output
    assert "repeats every score and prediction exactly" in output and output.endswith("Verified.\n")

    notebook = study / "notebooks/toy.py"
    notebook.write_text(notebook.read_text().replace("[rate, rate]", "[rate, 2 * rate]"))
    code, output = processes.run("qfusion", "verify", *ONE_RUN, "--full")
    assert code == 1
    assert "starts as its record does, and ends differently" in output

    [record] = load_records("toy")
    replace(record, provenance=record.provenance | {"processor": "another"}).write()
    code, output = processes.run("qfusion", "verify", *ONE_RUN, "--full")
    assert code == 0
    assert "can't be expected to repeat exactly" in output
