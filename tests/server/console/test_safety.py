"""Keys and roles, other sites, users' text, a phone's width, and a server that is gone."""

from playwright.sync_api import expect

from tests.server import data, raw
from tests.server.console import tickets
from tests.server.console.driving import Console
from tests.server.harness import Server, output_of, until
from tests.server.http.web import HTTP_FLAGS, Web
from zslclient import write_report

MARKUP = "</script><img src=x onerror=alert(1)><marquee>"
LONG = "W" * 200


def sign_in(console, key):
    console.page.get_by_label("API key").fill(key)
    console.page.keyboard.press("Enter")


def test_keys_and_roles(page, server, shared_desk):
    database = ["--database-url", server.url]
    admin, caller = (output_of("keys", "create", role, "--role", role, *database) for role in ("admin", "classify"))
    with Server(server.url, workers=0, flags=[*HTTP_FLAGS, "--require-keys"]) as locked:
        console = Console(page, Web.of(locked).url)
        console.open()
        sign_in(console, "zsl_wrong")
        console.shows("unknown or revoked")

        sign_in(console, caller)
        console.fill("Its name", shared_desk)
        console.click("Open")
        console.classify(raw.TEXTS["login"])
        expect(page.locator(".verdict")).to_have_text("login")
        expect(console.main.get_by_role("button")).to_have_text(["Classify"])
        expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Try"])
        console.open(shared_desk, "classes")
        console.shows("This key may only classify")

        console.click("Sign out")
        sign_in(console, admin)
        console.shows("3 classes")
        assert (page.context.cookies(), page.evaluate("localStorage.length")) == ([], 0)
        output_of("keys", "revoke", "admin", *database)
        web = Web.of(locked, headers={"Authorization": f"Bearer {admin}"})
        until(lambda: web.rpc("ClassifierService/ListClassifiers").status == 401)
        console.follow("Training")
        console.shows("unknown or revoked")
        assert "Traceback" not in locked.log
    sign_in(console, caller)
    console.shows("The server did not answer", "Try again")


def test_the_files_come_with_their_rules(server):
    web = Web.of(server)
    for path in ("/", "/console/main.js", "/console/views/theme.css"):
        headers = web.get(path).headers
        rules = headers["content-security-policy"]
        assert all(rule in rules for rule in ("default-src 'none'", "frame-ancestors 'none'", "require-trusted-types"))
        assert "unsafe" not in rules
        assert web.get(path, {"If-None-Match": headers["etag"]})[::2] == (304, b"")
        web.get(path, {"Host": "shop.example"}).refused(403, "permission_denied", "Host")
    for path in ("__init__.py", "../options.py", "views/%2e%2e/README.md"):
        web.get(f"/console/{path}").refused(404, "not_found", "no file")


def test_on_every_page_text_stays_text_and_fits_a_phone(console, server, tmp_path):
    client, page, name, label = server.client, console.page, f"{MARKUP}{LONG}", f"{MARKUP}\u202e{LONG}"
    client.create_classifier(name, encoder=raw.text_encoder(server))
    client.register_classes(name, {label: f"{MARKUP} a wrong charge", "login": [], "__proto__": "a parcel"})
    renamed = {"billing": label, "login": "login", "delivery": "__proto__"}
    for split, rows in (("train", tickets.TRAIN), ("test", tickets.TEST)):
        texts, labels = tickets.rows_of(rows)
        client.upload_texts(name, [f"{text} {MARKUP}" for text in texts], [*map(renamed.get, labels)], split=split)
    client.upload_texts(name, [f"{text} {MARKUP} {LONG}" for text in tickets.JOBS])
    server.train(name)
    client.rename_class(name, "login", f"login {MARKUP}")
    write_report(client, name, report := tmp_path / "report.html")
    page.set_viewport_size({"width": 360, "height": 740})

    def check(words):
        console.shows(words, MARKUP, within=page.locator("body"))
        expect(page.locator(".loading")).to_have_count(0)
        assert page.locator("marquee, img[src=x], [role=alert]").count() == 0
        widths = "[document.documentElement, ...document.querySelectorAll('main .scroll, dialog')]"
        assert page.evaluate(f"{widths}.every((box) => box.scrollWidth <= box.clientWidth)"), words

    console.open()
    page.get_by_role("heading", name="Classifiers").wait_for()
    if page.get_by_role("searchbox").count():
        page.get_by_role("searchbox").fill("marquee")
    check("Serving")
    console.open(name, "try")
    console.classify(MARKUP)
    console.click("Another class…")
    check("Which class is right?")
    pages = {
        ("classes",): "Hardness",
        ("classes", label): "How it fares",
        ("review",): "Other class",
        ("review", "labels"): "The other samples suggest",
        ("review", "groups"): "Groups of unlabelled",
        ("samples",): "Settings",
        ("versions",): "Version 2",
        ("accuracy",): "Confusions",
    }
    for path, words in pages.items():
        console.open(name, *path)
        check(words)
    page.goto(report.as_uri())
    page.locator(".confusions summary").first.click()
    check("% sure")


def test_an_empty_classifier_and_a_missing_one(console, client):
    client.create_classifier(name := data.new_name(), 2, 2)
    states = {"try": "Nothing is trained", "classes": "no class yet", "review": "Nothing is trained"}
    states |= {"samples": "no sample yet", "accuracy": "Nothing is trained", "versions": "makes version 1"}
    for page, words in states.items():
        console.open(name, page)
        console.shows(words)
    console.click("Train")
    console.shows("class", within=console.page.get_by_role("alert"))
    console.open("gone", "try")
    console.shows("That did not work", "'gone'")
