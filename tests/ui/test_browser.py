import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from spac.core.images import save_image
from spac.formats import read_dataset
from tests.blobs import picture

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync", "--disable-3d-apis",
]  # fmt: skip
PATIENCE = 120_000

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH; install Debian's chromium package")


@pytest.fixture
def tab(page):
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        opened = browser.new_page(viewport={"width": 390, "height": 844}, reduced_motion="reduce")
        opened.set_default_timeout(PATIENCE)
        yield opened
        browser.close()


def open_tab(tab, name):
    tab.get_by_role("tab", name=name).click()
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_visit_on_a_phone(tab, page, tmp_path):
    requests = []
    tab.on("request", lambda request: requests.append(urlsplit(request.url)))
    tab.goto(page.local_url)

    stages = tab.locator("#results .tile img")
    expect(stages).to_have_count(7)
    expect(stages.first).to_be_in_viewport()
    expect(stages.first).to_have_js_property("naturalWidth", 512)
    expect(tab.locator("#notice")).to_contain_text("started without diffusion")
    assert not any("queue" in request.path for request in requests)  # the example came with the page
    open_tab(tab, "Generate")

    first, mesh = stages.evaluate_all("all => all.map(one => one.src)"), tab.get_by_test_id("model3d-download-link")
    first_mesh = mesh.get_attribute("href")
    tab.get_by_role("button", name="Sample another").click()
    for place, source in enumerate(first):
        expect(stages.nth(place)).not_to_have_attribute("src", source)
    expect(mesh).not_to_have_attribute("href", first_mesh)

    open_tab(tab, "Predict")
    save_image(picture((10, 20, 30, 40)), tmp_path / "photo.png")
    tab.locator("#media input[type=file]").set_input_files(tmp_path / "photo.png")
    expect(tab.locator("#found")).to_contain_text("Found 1 animal")
    with tab.expect_download() as download:
        tab.locator("a[download='keypoints.json']").click()
    download.value.save_as(tmp_path / "keypoints.json")
    assert read_dataset(tmp_path / "keypoints.json").records[0].keypoints.boxes.tolist() == [[10, 20, 30, 40]]

    open_tab(tab, "Dataset")
    tab.get_by_label("Seed").fill("5")
    tab.get_by_label("number input for Pictures").fill("2")
    tab.get_by_role("button", name="Make the set").click()
    expect(tab.locator("#set img")).to_have_count(2)
    expect(tab.locator("a[download='spac-animals-coco.zip']")).to_be_visible()
    assert "--seed 5" in tab.locator("#command textarea").input_value()

    assert {request.hostname for request in requests if request.scheme.startswith("http")} == {"127.0.0.1"}
