"""Uses the console as a person does: by the words on its controls."""

from urllib.parse import quote

from playwright.sync_api import expect


class Console:
    def __init__(self, page, url):
        self.page, self.url = page, url
        self.main, self.dialog, self.toast = page.locator("main"), page.get_by_role("dialog"), page.locator("#toasts")
        self.rows = page.locator("main tbody tr")

    def open(self, *path):
        """Open the list of classifiers, or a classifier's name, page and part."""
        self.page.goto(
            f"{self.url}/#/" + "/".join(quote(str(part), safe="") for part in (("c", *path) if path else ()))
        )

    def click(self, label):
        within = self.dialog if self.dialog.count() else self.page
        within.get_by_role("button", name=label, exact=True).first.click()

    def follow(self, label):
        self.page.get_by_role("link", name=label, exact=True).first.click()

    def fill(self, label, text):
        self.page.get_by_role("textbox", name=label).fill(text)

    def choose_file(self, content, name="rows.csv"):
        content = content.encode() if isinstance(content, str) else content
        self.page.locator("[type=file]").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})

    def choose_class(self, letters):
        self.page.get_by_role("combobox", name="Class").fill(letters)
        self.page.keyboard.press("Enter")

    def classify(self, text):
        self.fill("Text", text)
        self.page.keyboard.press("Enter")

    def shows(self, *texts, within=None):
        for text in texts:
            expect(within or self.main).to_contain_text(text)
