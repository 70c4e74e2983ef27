"""Starting a classifier, and importing files into one."""

from playwright.sync_api import expect

from tests.server import data, raw
from tests.server.console import tickets
from tests.server.harness import until
from tests.server.http.web import Web


def create(console, server, name):
    """Press Create, and be the worker."""
    console.fill("Name", name)
    console.click("Create")
    console.shows("Waiting")
    server.run_job(until(lambda: server.client.list_jobs(name))[0].id)
    console.shows(f"{name} is live", within=console.toast)


def test_from_typed_names_to_an_answer(console, server):
    raw.text_encoder(server)
    console.open()
    console.follow("New classifier")
    console.fill("Name", name := data.new_name())
    console.fill("Classes", "billing\nlogin\nbilling")
    console.click("Create")
    console.shows('Rows 1 and 3 both have "billing"')
    console.fill("Classes", "billing\n\n delivery: a parcel: late or missing \nlogin")
    create(console, server, name)
    console.classify(raw.TEXTS["delivery"])
    expect(console.page.locator(".verdict")).to_have_text("delivery")
    assert server.client.get_classifier(name).guarded
    described = {entry.name: entry.descriptions for entry in server.client.list_classes(name)}
    assert described == {"billing": [], "delivery": ["a parcel: late or missing"], "login": []}


def test_from_a_file_of_tickets_and_a_failure_leaves_nothing(console, server):
    raw.text_encoder(server)
    console.page.goto(f"{console.url}/#/new")
    console.fill("Name", name := data.new_name())
    console.choose_file(f"text,label\nhello,{'x' * 300}\n")
    console.click("Create")
    console.shows("256", within=console.page.get_by_role("alert"))
    assert name not in [entry.name for entry in server.client.list_classifiers()]

    rows = [f"{label};{text}" for text, label in zip(*tickets.rows_of(tickets.TRAIN), strict=True)]
    console.choose_file(
        "\r\n".join(["Team;Body", *rows, 'LOGIN;"Grüße; ""locked""\nout"', ";Who are you?"]).encode("utf-16")
    )
    console.page.get_by_label("Column of texts").select_option("body")
    console.page.get_by_label("Column of labels").select_option("team")
    console.shows("20 samples: 16 to train on, 3 to test with, 1 without a label", "3 classes")
    create(console, server, name)
    stored = tickets.labels(server.client, name)
    assert (len(stored), stored['Grüße; "locked"\nout'], stored["Who are you?"]) == (20, "login", "")


def test_adding_samples_again_with_one_request_id_adds_none(server, desk):
    block = {"split": "SPLIT_TRAIN", "texts": ["Are you hiring?"], "labels": ["careers"]}
    fields = {"classifier": desk, "samples": block, "classes": [{"name": "careers"}], "request_id": desk}
    replies = [Web.of(server).rpc("ClassifierService/AddSamples", **fields).ok for _ in range(2)]
    assert [reply["sampleCount"] for reply in replies] == ["1", "1"]
    assert [sample.label for sample in server.client.list_samples(desk, label="careers")] == ["careers"]


def test_an_import_says_what_it_would_change_and_is_undone_whole(console, client, desk):
    client.rename_class(desk, "login", "sign-in")
    before = tickets.labels(client, desk)
    console.open(desk, "samples")
    console.click("Import a CSV file")
    console.choose_file("text,label\nI am locked out,login\nToo dear,biling\nBuy watches,(none of these)\nHello,\n")
    console.shows("login (1 row) is a former name, and goes to sign-in", "Did you mean billing?", within=console.dialog)
    console.click("Import")
    console.shows("Nothing was imported", within=console.dialog)
    assert tickets.labels(client, desk) == before

    console.page.get_by_label("Add 1 new class").check()
    console.click("Import")
    console.shows("Imported 4 samples", within=console.toast)
    added = {"I am locked out": "sign-in", "Too dear": "biling", "Buy watches": "(none of these)", "Hello": ""}
    assert tickets.labels(client, desk) == before | added

    expect(console.dialog).to_have_count(0)
    console.click("Undo…")
    console.shows("4 samples will be removed", "will be removed: biling", within=console.dialog)
    console.click("Undo")
    console.shows("is undone", within=console.toast)
    assert (tickets.labels(client, desk), client.get_classifier(desk).class_count) == (before, 3)

    # The server refuses only the last piece, for its id.
    expect(console.dialog).to_have_count(0)
    console.click("Import a CSV file")
    console.choose_file("id,text,label\n1,Are you hiring?,careers\nzsl:2,Hello,\n")
    console.page.get_by_label("Add 1 new class").check()
    console.click("Import")
    console.shows("zsl:", within=console.dialog.get_by_role("alert"))
    assert (tickets.labels(client, desk), client.get_classifier(desk).class_count) == (before, 3)
