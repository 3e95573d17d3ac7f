"""`jaxreg fit` and `jaxreg predict`, on files as people save them."""

import gzip
import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file
from support import data_path, people, problem
from typer.testing import CliRunner

import jaxreg
from jaxreg.cli import app
from jaxreg.tables import delimited, examples, files, sheets

FRAME = people().astype({"member": int})
CLEAN = FRAME.to_csv(index=False)
LINES = CLEAN.splitlines()


def run(*words, status=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def fitted(*words):
    return json.loads(run("fit", *words, "--json").stdout)


def assert_coefficients(found, model):
    table = model.summary()
    assert found["coefficients"] == pytest.approx(dict(zip(table.terms, table.estimate, strict=True)), rel=1e-7)


def written(folder, text, name="table.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def european(text):
    return text.replace(",", ";").replace(".", ",")


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": european(CLEAN),
    "Excel's": "\ufeffsep=;\r\n" + european(CLEAN).replace("\n", ";;\r\n") + ";;;;;\r\n",
    "tabs and old Mac": CLEAN.replace(",", "\t").replace("\n", "\r"),
    "aligned": FRAME.to_string(index=False),
    "padded and quoted": re.sub(r",([abc]),", r', "\1" ,', CLEAN).replace("\n", " \n"),
    "title": "Survey of 2020,,,\n\nExported,today\n" + CLEAN,
    "blank rows": "\n".join([*LINES[:9], "", "  ", ",,,", *LINES[9:], "", ""]),
    "some trailing separators": "\n".join(line + "," * (i % 3 == 1) for i, line in enumerate(LINES)),
    "an index": FRAME.set_axis(np.arange(300)[::-1] * 2).to_csv(),
    "truths": people().to_csv(index=False).replace("True", "TRUE"),
    "a commented header": "# " + FRAME.to_string(index=False).lstrip(),
    "R's row names": "\n".join([LINES[0], *(f'"{i + 1}",{line}' for i, line in enumerate(LINES[1:]))]),
    "missing values": CLEAN + "NA,a,0,1\n3,?,0,1\n3,a,,1\n",
    "identifiers and dates": FRAME.assign(
        userId=np.arange(300) * 7, name=[f"n{i}" for i in range(300)], day="2020-01-02", note=None
    ).to_csv(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(form, tmp_path):
    found = fitted(written(tmp_path, FORMS[form]), "--target", "spent")
    assert (found["family"], found["rows"]) == ("linear", 300)
    assert_coefficients(found, jaxreg.fit(FRAME, "spent"))


@pytest.mark.parametrize("name", ["a[1]*.tsv.gz", "a.parquet", "a.XLSX", "a.npz", "streamed.csv"])
def test_each_format_fits_and_predicts(name, tmp_path, monkeypatch):
    path, out = tmp_path / name, tmp_path / "out.csv"
    if name.endswith(".gz"):
        path.write_bytes(gzip.compress(CLEAN.replace(",", "\t").encode()))
    elif name.endswith(".parquet"):
        FRAME.to_parquet(path)
    elif name.endswith(".XLSX"):
        with path.open("wb") as file:
            FRAME.to_excel(file, index=False, startrow=2, startcol=1)
    elif name.endswith(".npz"):
        np.savez(path, **{column: np.array(FRAME[column].tolist()) for column in FRAME})
    else:
        path.write_text(CLEAN)
        monkeypatch.setattr(delimited, "BLOCK_BYTES", 1000)
        monkeypatch.setattr(examples, "HEAD_CELLS", 100)
        monkeypatch.setattr(files, "memory_needed", lambda path: 2**62)
    model = jaxreg.fit(FRAME, "spent")
    assert_coefficients(fitted(path, "--target", "last", "--save", tmp_path / "model"), model)
    run("predict", tmp_path / "model", path, "--out", out)
    np.testing.assert_allclose(pd.read_csv(out)["prediction"], model.predict(FRAME), rtol=1e-7)


def test_libsvm(tmp_path):
    X, y = problem("logistic")
    dump_svmlight_file(X, 2 * y - 1, str(tmp_path / "table"), zero_based=False, comment="made up")
    found, model = fitted(tmp_path / "table", "--save", tmp_path / "model"), jaxreg.fit(X, y, "logistic")
    assert list(found["coefficients"]) == ["Intercept", "x1", "x2", "x3", "x4"]
    np.testing.assert_allclose(list(found["coefficients"].values())[1:], model.coef, rtol=1e-7)
    lines = run("predict", tmp_path / "model", written(tmp_path, "0 2:1.5 9:1\n0\n", "new")).stdout.splitlines()
    np.testing.assert_allclose(
        np.loadtxt(lines[1:], delimiter=",", usecols=2), model.predict_proba([[0, 1.5, 0, 0], [0] * 4])[:, 1], rtol=1e-7
    )
    assert 'line 2 has "3:x"' in run("fit", written(tmp_path, "1 1:1\n0 3:x\n1 2:1\n"), status=2).stderr


def test_a_file_without_a_header_is_read_by_position(tmp_path):
    order = ["spent", "age", "town", "member"]
    found = fitted(
        written(tmp_path, FRAME[order].to_csv(index=False, header=False)), "--target", "1", "--save", tmp_path / "model"
    )
    assert (found["rows"], list(found["coefficients"])[1:3]) == (300, ["column2", "column3[b]"])
    lines = run("predict", tmp_path / "model", written(tmp_path, "30,a,1\nNA,a,1\n40,b,0\n")).stdout.split()
    wanted = jaxreg.fit(FRAME, "spent").predict(
        pd.DataFrame({"age": [30, np.nan, 40], "town": list("aab"), "member": [1, 1, 0]})
    )
    np.testing.assert_allclose([float(each.replace("NA", "nan")) for each in lines[1:]], wanted)


def test_years_are_a_header(tmp_path):
    text = FRAME[["town", "age", "member", "spent"]].to_csv(index=False, header=["town", "2018", "2019", "2020"])
    assert fitted(written(tmp_path, text), "--target", "last")["rows"] == 300


def test_predictions_stay_in_step_and_in_scale(tmp_path):
    fitted(
        written(tmp_path, "x;y\n1.200,5;1200,5\n2.300;2300\n950;950\n"), "--target", "y", "--save", tmp_path / "model"
    )
    for text in ('x\n1,5\n""\n3\n', "x,z\n1.5,1\n,\n\n3,1\n"):
        lines = run("predict", tmp_path / "model", written(tmp_path, text)).stdout.split()[1:]
        np.testing.assert_allclose([float(each.replace("NA", "nan")) for each in lines], [1.5, np.nan, 3])
    assert "--decimal" in run("predict", tmp_path / "model", written(tmp_path, "x\n2.300\n"), status=2).stderr


def changed(line, text):
    return "\n".join([*LINES[: line - 1], text, *LINES[line:]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (changed(40, "about 3,a,0,1"), 'column "age" holds numbers, but line 40 has "about 3"'),
        ("Title\n\n" + changed(2, "\n#DIV/0!,a,0,1"), 'line 5 has "#DIV/0!"'),
        (changed(40, "inf,a,0,1"), 'column "age" is infinite in line 40'),
        (FRAME.assign(age=[f"${each}" for each in FRAME["age"]]).to_csv(index=False), 'line 2 has "$'),
        (changed(40, '"1,234",a,0,1'), "--decimal"),
        (changed(40, "3,A,0,1"), 'has "A" in line 40, and elsewhere "a"'),
        (changed(40, "3,a,0"), "line 40 has 3 cells, but the table has 4"),
        (changed(40, "3,a,0,1,5"), "line 40 has 5 cells"),
        (changed(40, '3,a,0,"1'), "quotation mark in line 40"),
        (CLEAN + "9000,Total,100,500\n", "line 302 is a row of totals"),
        (CLEAN + "9000,Average,100,500\nSource: a survey,,,\n", "line 302 is a row of totals"),
        ("x;spent\n1.200;3\n950;4\n", 'line 2 has "1.200"; pass --decimal'),
        ("x,spent\n" + "".join(f"{i} kg,1\n" for i in range(10)), 'line 2 has "0 kg"'),
        ("x,spent\n" + "<1,1\n" * 5 + "6,2\n8,3\n9,4\n", 'line 2 has "<1"'),
        (CLEAN.replace("town", "age"), 'several columns are called "age"'),
        (CLEAN.replace("spent", "paid"), 'no column "spent"; the columns are age, town, member and paid'),
        (CLEAN.encode("utf-16"), "--encoding"),
        (LINES[0], "no rows"),
        ("", "empty"),
    ],
    ids=lambda each: each[:30] if isinstance(each, str) and "\n" not in each else "file",
)
def test_a_fault_is_one_line_that_says_where(text, words, tmp_path):
    result = run("fit", written(tmp_path, text), "--target", "spent", status=2)
    *notes, line = result.stderr.splitlines()
    assert len(notes) <= 1  # on how the file was read
    assert words in line
    assert line.startswith("error: ")


@given(st.lists(st.floats(-1e9, 1e9).map(lambda x: round(x, 2)), min_size=3), st.sampled_from([",.", ".,", " ."]))
def test_numbers_with_grouped_thousands(tmp_path_factory, numbers, marks):
    numbers = [1234.5, *numbers]
    cells = [f"{each:,.2f}".translate(str.maketrans(",.", marks)) for each in numbers]
    path = written(tmp_path_factory.mktemp("t"), "x;y\n" + "".join(f"{each};1\n" for each in cells))
    table = next(examples.read(files.read(path, sheets.Options()), examples.Roles("y"), False).tables())
    assert table["x"].to_pylist() == numbers


def test_labels_stay_text(tmp_path):
    frame = FRAME.assign(town=FRAME["town"].map({"a": "=1+1", "b": "$\\bad{$", "c": "\x1b[31m[red]"}))
    path, plot = written(tmp_path, frame.to_csv(index=False)), tmp_path / "plot.svg"
    result = run("fit", path, "--target", "town", "--save", tmp_path / "model", "--plot", plot)
    assert "softmax" in result.stderr
    assert "\\x1b[31m[red]" in result.stdout
    assert "$\\bad{$" in plot.read_text()
    output = run("predict", tmp_path / "model", path).stdout
    assert "\x1b" not in output + result.output
    assert {line.split(",")[0] for line in output.splitlines()[1:]} <= {'"\'=1+1"', '"$\\bad{$"', '"\\x1b[31m[red]"'}
    assert "overwrite" in run("predict", tmp_path / "model", path, "--out", path, status=2).stderr


def test_cross_validation_and_a_held_out_score(tmp_path):
    found = fitted(
        written(tmp_path, CLEAN), "--target", "spent", "--cv", "l2", "--holdout", "0.2", "--plot", tmp_path / "plot.png"
    )
    held = np.random.default_rng([0, 0]).permutation(300) < 60
    model = jaxreg.fit(FRAME[~held], "spent", l2=found["l2"])
    assert_coefficients(found, model)
    error = np.sqrt(np.mean((model.predict(FRAME[held]) - FRAME["spent"][held]) ** 2))
    assert found["holdout"] == pytest.approx({"rows": 60, "mean_loss": error**2 / 2, "rms_error": error})


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("admissions_logit", "--categorical rank"),
        ("saheart_logit", "--features sbp,tobacco,ldl,famhist,obesity,alcohol,age"),
        ("titanic_logit", "--features Age,Pclass,Sex --categorical Pclass"),
    ],
)
def test_published_results(name, words):
    entry = json.loads(data_path("published.json").read_text())[name]
    found = fitted(data_path("tables") / entry["file"], "--target", entry["y"], *words.split())
    assert [re.sub(r"\W", "", each) for each in found["coefficients"]] == entry["terms"]
    np.testing.assert_allclose(list(found["coefficients"].values()), entry["params"], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "target", "rows", "terms"),
    [
        ("SAheart.csv", "chd", 462, 9),
        ("a9a", None, 32_561, 123),
        ("adult.data", "last", 32_561, 14),
        ("bank.csv", "y", 4521, 16),
        ("housing.data", "last", 506, 13),
        ("sms_spam.libsvm", None, 5574, 50_502),
        ("titanic.csv", "Survived", 891, 7),
        ("winequality-red.csv", "quality", 1599, 11),
    ],
)
def test_real_tables_are_read_whole(name, target, rows, terms):
    from jaxreg.cli.loading import load

    part = next(load(data_path("tables") / name, sheets.Options(), examples.Roles(target or ""), False, False).parts())
    assert (part.shape if target else part[0].shape) == (rows, terms + bool(target))
