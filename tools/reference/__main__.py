from tools.reference import FOLDER, PAGES, up_to_date_text

for page in PAGES:
    (FOLDER / page).write_text(up_to_date_text(page), "utf-8")
