"""What someone does in the console."""

from playwright.sync_api import expect

from tests.gateway.harness import KEYS

expect.set_options(timeout=45_000)
PHONE = {"width": 360, "height": 740}


def sign_in(page, api, address="", role="operator"):
    page.goto(f"{api.url}/#/{address}")
    page.get_by_label("Key", exact=True).fill(KEYS[role])
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def button(within, label):
    return within.get_by_role("button", name=label, exact=True)


def row(within, text):
    return within.get_by_role("row").filter(has_text=text)


def ask(page, label, within=None, **fields):
    """Opens an action's dialog and fills it in."""
    button(within or page, label).click()
    dialog = page.get_by_role("dialog")
    for name, value in fields.items():
        dialog.locator(f"[name={name}]").fill(value)
    return dialog


def act(page, label, within=None, **fields):
    dialog = ask(page, label, within, **fields)
    button(dialog, label).click()
    expect(dialog).to_have_count(0)


def wait(api, name, rating, pool, **fields):
    ticket = {"ticket_id": name, "players": [name], "queue": "picky", "ratings": {name: rating}}
    api.post("/v1/tickets", ticket | {"pool": pool} | fields)
