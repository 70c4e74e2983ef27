"""The daily work: trying, changing classes, reviewing, training and measuring."""

from playwright.sync_api import expect

from tests.server import data, raw
from tests.server.console import tickets
from tests.server.harness import until
from zslclient import write_report


def test_a_correction_takes_effect_at_once(console, client, desk):
    verdict, text = console.page.locator(".verdict"), "The courier charged me a fee at the door"
    console.open(desk, "try")
    console.classify(text)
    console.click("Another class…")
    console.choose_class("LOG")
    expect(verdict).to_have_text("login")
    console.shows("from a correction")
    assert client.classify_texts(desk, [text]).labels[0, 0] == "login"
    console.click("None of these")
    expect(verdict).to_contain_text("Rejected")


def test_a_photograph_and_a_vector(console, client, image_classifier, trained):
    verdict, photo = console.page.locator(".verdict"), raw.picture("red")
    console.open(image_classifier, "try")
    console.choose_file(b"not a picture", "red.png")
    expect(console.page.get_by_role("alert")).to_contain_text("image")
    console.choose_file(photo, "red too.png")
    expect(verdict).to_have_text(client.classify_images(image_classifier, [photo]).labels[0, 0])
    console.open(trained(), "try")
    console.fill("Vector", str(data.ROWS[0].tolist()))
    console.click("Classify")
    expect(verdict).to_have_text(client.classify(trained(), data.ROWS[:1]).labels[0, 0])


def test_a_class_is_added_described_renamed_and_merged(console, client, desk):
    def classes():
        return {entry.name: entry.descriptions for entry in client.list_classes(desk)}

    console.open(desk, "classes")
    expect(console.rows.filter(has_text="an invoice is wrong")).to_contain_text("login")  # its confuser
    console.click("Add a class")
    console.fill("Name", "login")
    console.page.keyboard.press("Enter")
    console.shows("The name is 'login', which exists", within=console.dialog)
    console.fill("Name", "careers")
    console.page.keyboard.press("Enter")
    console.follow("careers")
    console.fill("Description", "vacancies\nworking for us")
    console.click("Save")
    console.shows("Saved the description", within=console.toast)
    console.click("Rename…")
    console.page.keyboard.type("jobs/#1?\n")
    expect(console.page.get_by_role("heading", level=1)).to_have_text("jobs/#1?")
    assert classes()["jobs/#1?"] == ["vacancies", "working for us"]
    console.click("Merge…")
    console.choose_class("bill")
    console.shows("its samples go to billing", within=console.dialog)
    console.click("Merge")
    expect(console.page.get_by_role("heading", level=1)).to_have_text("billing")
    console.click("Retire…")
    console.click("Retire")
    expect(console.page.get_by_role("heading", level=1)).to_have_text("Classes")
    assert list(classes()) == ["delivery", "login"]
    assert tickets.labels(client, desk)[tickets.MISLABELLED] == "(none of these)"


def test_the_queue_is_labelled_from_the_keyboard(console, client, desk):
    before, keyboard = tickets.labels(client, desk), console.page.keyboard
    queue = client.suggest_samples(desk, 20, with_content=True).suggestions
    console.open(desk, "review")
    console.shows(queue[0].text)
    keyboard.type("12sn1bo")  # faster than the server saves
    console.choose_class("deli")
    console.shows(queue[5].text, "4 labelled. All saved.")
    given = {0: queue[0].guess, 1: queue[1].guesses[1].name, 3: "(none of these)", 4: "delivery"}
    assert tickets.labels(client, desk) == before | {queue[at].text: label for at, label in given.items()}
    client.undo(desk)
    assert tickets.labels(client, desk) == before

    client.delete_samples(desk, [queue[5].id])
    keyboard.type("1")
    console.shows("An answer was not saved", within=console.toast)
    console.shows(queue[5].text)


def test_doubtful_labels_are_mended_or_kept(console, client, live):
    first, *_, last = client.list_samples(live.name, split="train")
    client.label_samples(live.name, {first.id: last.label, last.id: first.label})
    mended, kept, *_ = client.suggest_corrections(live.name).suggestions
    console.open(live.name, "review", "labels")
    console.shows(mended.id, f"Keep {mended.label}")
    console.page.keyboard.type("1k")
    console.shows("2 labelled. All saved.")
    labels = {sample.id: sample.label for sample in client.list_samples(live.name)}
    assert (labels[mended.id], labels[kept.id]) == (mended.guess, kept.label)
    assert kept.id not in [entry.id for entry in client.suggest_corrections(live.name).suggestions]


def test_a_group_becomes_a_class(console, client, desk):
    group = client.discover_groups(desk).groups[0]
    console.open(desk, "review", "groups")
    console.shows(group.examples[0].text, *group.terms[:1])
    console.click("Make it a class…")
    console.fill("Name", "careers")
    console.click("Add the class")
    console.shows("Added careers", within=console.toast)
    assert {sample.id for sample in client.list_samples(desk, label="careers")} == set(group.ids)


def test_training_holding_back_promoting_and_rolling_back(console, server, live):
    client, name = server.client, live.name
    samples = list(client.list_samples(name, split="train"))
    client.label_samples(name, {one.id: other.label for one, other in zip(samples, samples[::-1], strict=True)})
    client.update_classifier(name, guarded=True)
    console.open(name, "versions")
    console.click("Train")
    console.shows("Waiting")
    console.click("Cancel")
    console.shows("The last training was cancelled")
    job = client.submit_job(name, **data.with_quick_default({}))
    console.page.reload()
    console.shows("Waiting")
    server.run_job(job.id)
    console.shows("Version 2 was held back", "Classes that suffered")
    console.click("Compare: version 2")
    console.shows("clearly worse", "relabelled", "Classes: the same", within=console.dialog)
    console.page.keyboard.press("Escape")
    console.page.get_by_role("button", name="Promote: version 2").click()
    console.click("Promote")
    console.page.get_by_role("button", name="Roll back: version 1").click()
    assert client.get_version(name).job_id == job.id
    console.click("Roll back")
    until(lambda: client.get_version(name).job_id != job.id)


def test_the_console_and_the_report_show_the_same_accuracy(console, client, shared_desk, tmp_path):
    write_report(client, shared_desk, report := tmp_path / "report.html")
    shown = []
    for visit in (lambda: console.open(shared_desk, "accuracy"), lambda: console.page.goto(report.as_uri())):
        visit()
        console.page.get_by_text("billing taken for login").click()
        expect(console.page.locator(".mistakes")).to_contain_text(tickets.MISLABELLED)
        shown.append(console.page.locator(".figures, .coverage, .confusions").all_inner_texts())
    assert shown[0] == shown[1]
    assert " ".join(shown[0][0].split()) == "Accuracy 85.7% on 7 test samples Weakest class 66.7% billing"


def test_routing_is_set_beside_its_curve(console, client, live):
    console.open(live.name, "accuracy")
    console.page.get_by_label("Aim for a precision").fill("90")
    console.click("Route")
    console.shows("Kept by routing")
    report = client.get_routing(live.name)
    assert report.routing.precision == 0.9
    console.page.get_by_role("slider").press("Home")
    console.shows(f"the surest {100 * report.curve.points[0].coverage:.0f}%")
    console.click("Turn off")
    console.shows("Routing is off", within=console.toast)
    assert client.get_routing(live.name).routing is None


def test_samples_are_relabelled_and_deleted_and_settings_saved(console, client, live):
    first, second, *_, last = client.list_samples(live.name, split="train")
    console.open(live.name, "samples")
    console.click("Label…")
    console.choose_class(last.label)
    console.shows("Labelled it", within=console.toast)
    console.rows.nth(1).get_by_role("button", name="Delete").click()
    console.click("Delete")
    console.shows("deleted")
    console.page.get_by_label("Keep a sample of live traffic").check()
    console.click("Save")
    console.shows("Saved the settings", within=console.toast)
    labels = {sample.id: sample.label for sample in client.list_samples(live.name)}
    assert (labels[first.id], second.id in labels) == (last.label, False)
    assert client.get_classifier(live.name).traffic_sample_size == 2000


def test_long_lists_are_paged_and_searched(console, client):
    client.create_classifier(name := data.new_name(), data.WIDTH, 2)
    client.register_classes(name, {f"bird_{number}": [1, number] for number in range(2100)})
    client.upload_samples(name, data.noise(1990))
    client.upload_samples(name, data.noise(30), ["bird_2099"] * 30, ids=[f"row {number}" for number in range(30)])
    console.open(name, "classes")
    console.click("Next")
    console.shows("26–50 of 2,100")
    console.page.get_by_role("searchbox").fill("BIRD 2099")
    expect(console.rows).to_have_count(1)
    console.follow("bird_2099")
    console.shows("row 19")
    console.click("Next")
    console.shows("row 29", "Page 2")
    expect(console.rows).to_have_count(10)
    console.follow("Samples")
    console.page.get_by_label("Find a sample").fill("ROW ")
    console.page.keyboard.press("Enter")
    console.shows("row 19")
    console.click("Next")
    expect(console.rows.locator("td:first-child > span")).to_have_text(
        [f"sample row {number}" for number in range(20, 30)]
    )
