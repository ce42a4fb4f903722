import csv
import inspect
import io
import json
import subprocess
import sys
import threading
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

import linsep
from linsep.base.progress import report_progress
from linsep.cli import main
from linsep.present import progress
from linsep.present.text import number, width
from linsep.readers import Table


@pytest.fixture(autouse=True)
def files(loans, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans.write_csv("loans.csv")
    linsep.fit(loans, "status").save("m")


def run(*arguments, status=0, **options):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def test_flags_mirror_the_arguments_of_fit():
    flags = "--positive bad --ignore income,owner --reference region=south --C 2 --costs 1 3"
    printed = run("fit", "loans.csv", "--target", "status", "-o", "out", *flags.split()).stdout
    options = {"ignore": ["income", "owner"], "reference": {"region": "south"}, "costs": (1, 3)}
    model = linsep.fit("loans.csv", "status", positive="bad", C=2, **options)
    assert printed == run("summary", "out").stdout == f"{model.summary()}\n"
    arguments = set(inspect.signature(linsep.fit).parameters) - {"text_options", "read_options"}
    assert arguments < {flag.name for flag in main.get_command(None, "fit").params}


def test_predict_writes_every_row_in_order(loans):
    new = loans.with_columns(loans["region"].scatter([1, 2], ["west", None]), key=pl.lit("007"))
    result = run("predict", "m", "-", "--keep", "key", input=new.write_csv())
    scored = pl.read_csv(io.StringIO(result.stdout), schema_overrides={"key": pl.String})
    assert scored.columns == ["prediction", "p_bad", "p_good", "key"]
    with pytest.warns(linsep.LinsepWarning):
        assert_array_equal(scored["p_bad", "p_good"], linsep.load("m").predict_proba(new))
    assert set(scored["key"]) == {"007"}
    assert "'west'" in result.stderr


@pytest.mark.parametrize(
    ("cells", "written"),
    [
        (["NA", "null", " x ", "?", "e\u0301"], ["NA", "null", " x ", "?", "e\u0301"]),
        ([Decimal(10**22 + 1)], [str(10**22 + 1)]),
        ([b"=\xff"], ["3dff"]),
        ([timedelta(days=2)], ["P2D"]),
        (pl.Series(["=1"], dtype=pl.Categorical), ["'=1"]),
    ],
)
def test_kept_columns_are_copied_and_not_parsed(loans, cells, written):
    new = loans.head(len(cells)).with_columns(key=pl.Series(cells))
    new.write_parquet("new.parquet")
    if new["key"].dtype == pl.String:
        new.write_csv("new.csv")
    for path in Path().glob("new.*"):
        scored = run("predict", "m", str(path), "--keep", "key").stdout
        assert [row["key"] for row in csv.DictReader(io.StringIO(scored))] == written
        assert run("predict", "m", str(path), "--keep", "key", "--json").stdout


def test_kept_lists_need_json(loans):
    loans.head(1).with_columns(key=[1, 2]).write_parquet("new.parquet")
    command = "predict", "m", "new.parquet", "--keep", "key"
    assert "use --json" in run(*command, status=1).stderr
    assert json.loads(run(*command, "--json").stdout)["key"] == [1, 2]


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_predictions_send_no_control_to_a_terminal(loans, monkeypatch, flags):
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    loans.head(1).with_columns(key=pl.lit("a\x1b\x9b\u202eb")).write_csv("new.csv")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(terminal := Terminal()))
    main(["predict", "m", "new.csv", "--keep", "key", *flags], standalone_mode=False)
    shown = terminal.getvalue().decode()
    assert shown.replace("\n", "").isprintable()
    assert r"\u202eb" in shown


def test_a_report_reads_within_the_budget(monkeypatch):
    sizes, batches = [], Table.batches

    def measured(table, columns, n_bytes=1 << 30):
        sizes.append(n_bytes)
        return batches(table, columns, n_bytes)

    monkeypatch.setattr(Table, "batches", measured)
    run("fit", "loans.csv", "-t", "status", "--memory", "2MB", "--report", "page.html")
    assert 0 < max(sizes) < 2_000_000


def test_json_is_strict(loans):
    loans.with_columns(tell=pl.col("status") == "bad").write_csv("leak.csv")
    result = run("fit", "leak.csv", "-t", "status", "--penalty", "none", "--json")
    assert "separated" in result.stderr
    summary = json.loads(result.stdout, parse_constant=pytest.fail)
    assert summary["notices"][0]["kind"] == "separation"
    assert summary["coefficients"][-1]["term"] == "tell=true"
    lines = run("predict", "m", "loans.csv", "--json").stdout.splitlines()
    assert [list(json.loads(line)) for line in lines] == [["prediction", "p_bad", "p_good"]] * 400


@pytest.mark.parametrize(
    ("labels", "written"),
    [(["=1+1", "@SUM(A1)"], {"'=1+1", "'@SUM(A1)"}), (["-1", "1"], {"-1", "1"})],
)
def test_a_label_cannot_start_a_formula_in_a_spreadsheet(loans, labels, written):
    linsep.fit(
        loans.with_columns(pl.col("status").replace(["bad", "good"], labels)), "status"
    ).save("m")
    rows = csv.DictReader(io.StringIO(run("predict", "m", "loans.csv").stdout))
    assert {row["prediction"] for row in rows} == written


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv -t status -o out", "absent.csv"),
        ("fit loans.csv -t state -o out", "Did you mean 'status'"),
        ("fit loans.csv -t status -o absent/out", "no folder absent"),
        ("fit loans.csv -t status -o loans.csv", "also an input"),
        ("fit . -t status --report loans.csv", "also an input"),
        ("predict m l*.csv -o loans.csv", "also an input"),
        ("fit loans.csv -t status -o out --report ./out", "a file each"),
        ("fit loans.csv -t status -o -", "standard output"),
        ("predict loans.csv loans.csv -o out", "not a linsep model"),
        ("predict absent loans.csv -o out", "absent: No such file"),
        ("predict m loans.csv bad.csv -o out", "bad.csv, row 3"),
    ],
)
def test_bad_input_gives_one_line_and_no_file(loans, command, message):
    loans.with_columns(loans["age"].scatter(2, float("inf"))).write_csv("bad.csv")
    result = run(*command.split(), status=1)
    (line,) = result.stderr.splitlines()
    assert message in line
    assert {path.name for path in Path().iterdir()} == {"loans.csv", "bad.csv", "m"}


def test_ctrl_c_ends_quietly_and_keeps_the_old_output(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("out").write_text("old")
    monkeypatch.setattr("linsep.cli.predict.report_progress", interrupt)
    assert run("predict", "m", "loans.csv", "-o", "out", status=130).stderr == "Interrupted.\n"
    assert Path("out").read_text() == "old"
    assert len(list(Path().iterdir())) == 3


def test_long_work_shows_its_progress_and_erases_it(monkeypatch):
    shown = threading.Event()

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def flush(self):
            if "Step 1" in self.getvalue():
                shown.set()

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(progress, "_PATIENCE", 0.01)
    with progress.showing_progress():
        report_progress("Step 1")
        assert shown.wait(300)
    assert terminal.getvalue().split("\r")[-2].isspace()


def test_the_summary_is_aligned_and_harmless(loans):
    levels = {"east": "東京", "north": "é\x1b[2J\n‮", "south": "<b>[red]" + "long " * 40}
    frame = loans.with_columns(pl.col("region").replace(levels)).rename({"age": "年齢\x07"})
    summary = linsep.fit(frame, "status", reference={"region": "東京"}).summary()
    assert summary.replace("\n", "").isprintable()
    assert "<b>" not in summary._repr_html_()
    table = summary.split("\n\n")[1].splitlines()
    numbered = [line for line in table[2:] if "long" not in line]
    assert len(numbered) == 6
    assert len({width(line[: line.index(".")]) for line in numbered}) == 1
    assert width("年齢é") == 5
    assert max(map(width, summary.splitlines())) <= 100


@pytest.mark.parametrize("options", [{"target": "status"}, {"target": "region", "C": 1}])
def test_a_narrow_terminal_loses_no_name_and_no_number(loans, monkeypatch, options):
    monkeypatch.setenv("COLUMNS", "80")
    frame = loans.with_columns(
        region=pl.format("the branch in the {} of the country", "region"), age=pl.col("age") / 1e5
    )
    model = linsep.fit(frame, **options)
    summary = model.summary()
    assert max(map(width, summary.splitlines())) <= 80
    for term, estimate, error in model.coefficients()["term", "estimate", "std_error"].rows():
        assert all(cell in summary for cell in (term, number(estimate)))
        if model.estimates:  # a ridge's summary leaves its posterior to coefficients()
            assert number(error) in summary
    compared = run("compare", "loans.csv", "-t", "status", "--models", "lda,least-squares")
    assert max(map(width, compared.stdout.splitlines())) <= 80


def test_a_small_job_loads_no_heavy_library():
    script = (
        "import sys; from linsep.cli import main\n"
        "for line in sys.argv[1:]: main(line.split(), standalone_mode=False)\n"
        "sys.exit(' '.join({'numba', 'scipy', 'sklearn', 'pandas'} & sys.modules.keys()) or 0)"
    )
    jobs = [
        "fit loans.csv -t status -o m",
        "fit loans.csv -t region --penalty l2",
        "predict m loans.csv",
    ]
    result = subprocess.run([sys.executable, "-c", script, *jobs], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
