import base64
import json
import re
from collections import defaultdict
from html.parser import HTMLParser

import numpy as np
import pytest

from tests.client.files import refused
from zslclient import Progress, write_report
from zslclient.report import matrices
from zslclient.report.agreement import Agreement, prototype_agreement
from zslclient.report.curves import curves_of


class Page(HTMLParser):
    """Each section's text and table rows, the data that scripts draw, and every tag and attribute."""

    def __init__(self, path):
        super().__init__()
        self.text, self.rows, self.drawings, self.markup = defaultdict(str), defaultdict(list), [], []
        self._section = self._open = None
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.markup += [tag, *attributes]
        if tag == "section":
            self._section = attributes["id"]
        elif tag == "tr":
            self.rows[self._section].append([])
        elif tag in ("td", "th"):
            self.rows[self._section][-1].append("")
            self._open = "cell"
        elif tag == "script":
            self._open = attributes["type"]

    def handle_endtag(self, tag):
        if tag in ("td", "th", "script"):
            self._open = None

    def handle_data(self, data):
        if self._open == "cell":
            self.rows[self._section][-1][-1] += data
        elif self._open == "application/json" and self._section == "accuracy":
            self.accuracy = json.loads(data)
        elif self._open == "application/json":
            self.drawings.append(json.loads(data))
        elif self._open is None:
            self.text[self._section] += data


@pytest.fixture
def report(client, tmp_path):
    def written(name):
        write_report(client, name, tmp_path / "report.html")
        return Page(tmp_path / "report.html")

    return written


def confusion_of(client, name, world, names, scope):
    rows = [row for row in world.test if world.class_names[world.labels[row]] in names]
    guesses, counts = client.classify(name, world.features[rows], scope=scope).labels[:, 0], np.zeros((len(names),) * 2)
    for truth, guess in zip(world.names(rows), guesses, strict=True):
        counts[names.index(truth), names.index(guess)] += 1
    return counts


def test_the_page_holds_the_servers_figures(zsl, client, trained, world, tmp_path):
    assert zsl.text("report", trained, "r.html") == "Wrote the report on version 1 to r.html.\n"
    page, metrics = Page(tmp_path / "r.html"), client.evaluate(trained).metrics
    assert page.rows["training"][1] == ["test samples", *(f"{getattr(metrics, key):.1f}" for key in ("t1", *"ush"))]
    assert [(row[0], row[1], row[4]) for row in page.rows["hardness"][1:]] == [
        (entry.name, f"{entry.score:.4f}", ", ".join(entry.confusers))
        for entry in client.get_hardness(trained).ranking.classes
    ]
    assert [entry["accuracy"] for entry in page.accuracy["tested"]["classes"]] == [
        entry.accuracy for entry in metrics.classes
    ]
    assert len(page.accuracy["mistakes"]) == round(metrics.rows * (1 - metrics.accuracy / 100)) > 0
    zsl.text("report", trained, "bare.html", "--no-samples")
    assert Page(tmp_path / "bare.html").accuracy == page.accuracy | {"mistakes": []}
    for scope, drawing in zip(("unseen", "all"), page.drawings, strict=True):
        names, similarity = drawing["names"], drawing["similarity"]
        counts = confusion_of(client, trained, world, names, scope)
        assert sorted(drawing["confusion"]) == [[*cell, counts[*cell]] for cell in np.argwhere(counts).tolist()]
        directions = np.array([vector / np.linalg.norm(vector) for vector in map(world.classes().get, names)])
        levels = np.frombuffer(base64.b64decode(similarity["levels"]), np.uint8) / 255
        cosines = similarity["low"] + levels * (similarity["high"] - similarity["low"])
        np.testing.assert_allclose(cosines, (directions @ directions.T)[np.tril_indices(len(names), -1)], atol=0.005)
    assert np.diagonal(directions @ directions.T, 1).mean() > 0.5  # in the order of registration, about 0
    figures = [
        f"{value:.2f}"
        for agreement in prototype_agreement(counts, directions)
        for value in (agreement.apr, agreement.amr)
    ]
    assert page.rows["agreement"][-1][:5] == ["all", *figures]
    assert not {"losses", "rounds", "candidates"} & page.text.keys()
    assert not re.search(
        r"https?:(?!//www.w3.org/)|url\(|import |\bsrc=|<link", (tmp_path / "r.html").read_text("utf-8")
    )


def test_one_unseen_class_has_no_t1(client, live, report):
    client.remove_classes(live, [entry.name for entry in client.list_classes(live) if not entry.seen][1:])
    page = report(live)
    assert client.evaluate(live).metrics.t1 == 100
    assert page.rows["training"][1][:2] == ["test samples", "–"]
    assert "Accuracy among unseen" not in page.rows["hardness"][0]


def test_losses_and_rounds(client, imported, report):
    settings = {"epochs": 2, "iterations": 2, "hidden": 8, "harst.rounds": 2, "harst.gate": False}
    client.train(imported, "dem+harst", settings=settings, pool="test-unseen")
    page, rounds = report(imported), client.get_hardness(imported).training_rankings[-2:]
    assert page.rows["rounds"][0][1:3] == ["Round 1", "Round 2"]
    for ranking in rounds:
        shown = {row[0]: float(row[ranking.round]) for row in page.rows["rounds"][1:]}
        assert shown == pytest.approx({entry.name: entry.score for entry in ranking.classes}, rel=1e-4)
    steps = [step for _, new in client.watch_job(imported, client.get_version(imported).job_id) for step in new]
    (last,) = [step for step in steps if step.losses][-1].losses.values()
    assert f"{last:.3g} at step" in page.text["losses"]
    assert "polyline" in page.markup


def test_names_stay_text(client, live, report):
    plain = report(live)
    names = ["</script><script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "<!--", "{{ 7*7 }} &amp; 鳥"]
    for number, name in enumerate(names):
        client.rename_class(live, f"class {4 * number + 1:02}", name)
    page = report(live)
    assert sorted(page.markup) == sorted(plain.markup)
    tested = page.accuracy["tested"]["classes"]
    for shown in ([row[0] for row in page.rows["hardness"]], [entry["name"] for entry in tested]):
        assert set(names) < set(shown) & set(page.drawings[0]["names"])


def test_too_many_classes_to_draw_leaves_the_worst(client, trained, report, monkeypatch):
    monkeypatch.setattr(matrices, "MOST_DRAWN", 10)
    page = report(trained)
    worst = min(page.accuracy["tested"]["classes"], key=lambda entry: entry["accuracy"])
    assert len(page.drawings[1]["names"]) == 10
    assert {worst["name"], max(worst["mistakes"], key=worst["mistakes"].get)} < set(page.drawings[1]["names"])
    assert "Only 10 are drawn" in page.text["matrices"]


def test_before_training_it_grows_from_no_class_to_700(client, name, report, tmp_path):
    client.create_classifier(name, 1, 16)
    assert list(report(name).text) == [None]
    prototypes = np.random.default_rng(0).normal(size=(700, 16))
    for start, end in ((0, 1), (1, 2), (2, 700)):
        client.register_classes(name, {f"bird {number}": prototypes[number] for number in range(start, end)})
        page = report(name)
        assert len(page.rows["hardness"][1:]) == end
        assert [len(drawing["names"]) for drawing in page.drawings] == [end] * (end > 1)
    assert list(page.text) == [None, "hardness", "matrices"]
    assert (tmp_path / "report.html").stat().st_size < 600_000


def test_a_failure_leaves_no_file(client, trained, tmp_path):
    with refused("9"):
        write_report(client, trained, tmp_path / "r.html", version=9)
    assert not any(tmp_path.iterdir())


def test_apr_and_amr():
    confusion = np.array([[5, 4, 1], [0, 10, 0], [3, 1, 4]])
    prototypes = np.array([[1, 0], [1, 0.5], [0, 1]])  # the nearest of both others is class 1
    expected = [Agreement(1, 0.5, pytest.approx((4 / 5 + 1 / 4) / 2)), Agreement(2, 1, 1)]
    assert prototype_agreement(confusion, prototypes) == expected
    assert prototype_agreement(np.eye(3), prototypes) == []


@pytest.mark.parametrize(("stage", "title"), [("round {} network", "network"), ("dem, fold {} network", "dem network")])
def test_a_curve_joins_repeats_and_forgets_an_interrupted_attempt(stage, title):
    steps = [(0, 1, 4.0), (0, 2, 9.0), (0, 2, 2.0), (1, 1, 0.0)]
    (curve,) = curves_of(
        Progress(stage=stage.format(number), step=step, steps=2, fraction=0, losses={"critic": loss})
        for number, step, loss in steps
    )
    assert (curve.stage, curve.points, curve.repeat_starts) == (title, [(0, 0), (50, 50), (100, 100)], [75])
