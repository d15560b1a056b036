import json
import re
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from spac.core.images import encode_image
from spac.formats import read_dataset
from spac.ui.cache import Cache
from tests.animals.gltf.toys import Toy, horse
from tests.blobs import picture
from tests.ui.conftest import BlobModels

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync", "--disable-3d-apis",
]  # fmt: skip
PATIENCE = 120_000
PHONE = {"width": 390, "height": 844}
DRAGGED = """bytes => {
    const dragged = new DataTransfer();
    dragged.items.add(new File([new Uint8Array(bytes)], "second.png"));
    return dragged;
}"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH; install Debian's chromium package")


@pytest.fixture(scope="module")
def window(page):
    """One visit on a phone, which the tests share: loading the page takes longer than any of them."""
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        opened = browser.new_page(viewport=PHONE, reduced_motion="reduce")
        opened.set_default_timeout(PATIENCE)
        opened.addresses = []
        opened.on("request", lambda request: opened.addresses.append(urlsplit(request.url)))
        opened.goto(page.local_url)
        expect(opened.locator("#skeletons figure")).to_be_in_viewport()
        assert not any("queue" in address.path for address in opened.addresses)  # the example came with the page
        yield opened
        assert {address.hostname for address in opened.addresses if address.scheme == "http"} == {"127.0.0.1"}
        assert not any(address.scheme == "https" for address in opened.addresses)
        browser.close()


def open_tab(window, name):
    window.get_by_role("tab", name=name).click()
    assert window.evaluate("document.documentElement.scrollWidth <= innerWidth")


def choose(window, label, option):
    window.get_by_role("combobox", name=label, exact=True).click()
    window.get_by_role("option", name=option, exact=True).click()


def unfold(window, name):
    if "open" not in (header := window.get_by_role("button", name=name)).get_attribute("class").split():
        header.click()


def photo(name, animals):
    boxes = [(10 + 50 * n, 20, 30, 40) for n in range(animals)]
    return {"name": name, "mimeType": "image/png", "buffer": encode_image(picture(*boxes), "PNG")}


def upload(window, *files, zone="#media"):
    window.locator(f"{zone} input").set_input_files(list(files))


def expect_current(part, text):
    expect(part).to_contain_text(text)
    expect(part).to_have_js_property("inert", False)


def test_photos_show_their_skeletons_in_one_action(window, tmp_path):
    open_tab(window, "Predict")
    broken = {"name": "broken.jpg", "mimeType": "image/jpeg", "buffer": b"not a photo"}
    upload(window, photo("image.png", 1), photo("image.png", 2), photo("empty.jfif", 0), broken)
    expect_current(found := window.locator("#found"), "Found 3 animals in 2 of 3 photos")
    expect(found.locator(".problem")).to_contain_text("broken.jpg")
    window.get_by_role("button", name="2 animals").click()
    noses = window.locator("#skeletons figure:visible [data-name^=nose]")
    expect(noses).to_have_count(2)
    window.mouse.move(*noses.last.evaluate("point => [point.getScreenCTM().e + 3, point.getScreenCTM().f]"))
    expect(window.locator("#point-name")).to_have_text("nose · 90%")
    with window.expect_download() as download:
        window.get_by_role("link", name="COCO").click()
    download.value.save_as(saved := tmp_path / download.value.suggested_filename)
    assert sorted(len(record.keypoints) for record in read_dataset(saved).records) == [0, 1, 2]

    upload(window, broken)
    expect_current(window.locator("#media-problem"), "broken.jpg")
    expect(window.locator("#findings :is(figure, a, .headline)")).to_have_count(0)


def test_an_answer_fades_until_it_belongs_to_the_controls(window):
    open_tab(window, "Predict")
    upload(window, photo("first.png", 1))
    expect_current(found := window.locator("#found"), "Found 1 animal.Model: other")
    BlobModels.free.clear()
    try:
        choose(window, "Model", "starter")
        expect(found).to_have_js_property("inert", True)
        expect(found.locator("a").first).to_be_hidden()
        files = window.evaluate_handle(DRAGGED, list(photo("second.png", 2)["buffer"]))
        window.locator("#pitch").dispatch_event("drop", {"dataTransfer": files})
    finally:
        BlobModels.free.set()
    expect_current(found, "Found 2 animals.Model: starter")


def test_the_photos_come_along_to_the_label_tab(window):
    open_tab(window, "Predict")
    upload(window, photo("mine.png", 1))
    expect_current(window.locator("#found"), "Found 1 animal")
    with window.expect_request(lambda sent: "component_server" in sent.url and "mine.png" in sent.post_data):
        window.get_by_role("button", name="Start labelling").click()
    expect(window.locator("#labelling")).to_be_visible()


def test_deleted_files_are_named_without_the_servers_folders(window, served_folder):
    open_tab(window, "Predict")
    upload(window, photo("old.png", 3))
    expect_current(window.locator("#found"), "Found 3 animals")
    Cache(served_folder).sweep(most_seconds=-1)
    window.get_by_role("link", name="CSV").click()
    expect(window.locator("#download-problem")).to_contain_text("keypoints.csv has been deleted")
    window.get_by_label("One animal fills the frame").check()
    expect(window.locator("#media-problem")).to_have_text("old.png has been deleted from the server. Choose it again.")
    window.get_by_label("One animal fills the frame").uncheck()
    upload(window, photo("old.png", 3))
    expect_current(window.locator("#found"), "Found 3 animals")


def test_the_stages_follow_the_controls_and_stay_beside_them(window, page):
    open_tab(window, "Generate")
    stages, caption = window.locator("#results .tile img"), window.locator("#caption")
    expect(stages).to_have_count(7)
    first = stages.evaluate_all("all => all.map(one => one.src)")
    unfold(window, "Background and scene")
    (number := window.get_by_label("Sample number")).fill("")
    expect(window.locator("#problems .problem:visible")).to_have_text(
        ["“Sample number” takes a number from 0 to 999,999."]
    )
    expect(stages).to_have_count(0)
    number.fill("1")
    for place, source in enumerate(first):
        expect(stages.nth(place)).not_to_have_attribute("src", source)
    number.scroll_into_view_if_needed()
    expect(stages.first).to_be_in_viewport(ratio=1)
    expect_current(caption, "Zebra")
    assert not window.locator(".toast-body").count()

    # A restart loses every session. The plain style paints the render as it is.
    page.app.state_holder.session_data.clear()
    harmonized = stages.nth(4).get_attribute("src")
    window.get_by_label("Plain").first.check()
    expect(stages.nth(4)).not_to_have_attribute("src", harmonized)
    render, painted = (window.request.get(stages.nth(place).get_attribute("src")).body() for place in (0, 4))
    assert render == painted


def test_a_refused_rig_blocks_nothing_and_one_in_several_files_is_taken(window, tmp_path):
    open_tab(window, "Generate")
    Toy(horse()).save(tmp_path / "toy.glb")
    glb = (tmp_path / "toy.glb").read_bytes()
    end = 20 + int.from_bytes(glb[12:16], "little")  # of the JSON chunk
    gltf = json.loads(glb[20:end])
    gltf["buffers"][0]["uri"] = "parts/toy%20data.bin"
    (tmp_path / "toy.gltf").write_text(json.dumps(gltf))
    (tmp_path / "toy data.bin").write_bytes(glb[end + 8 :])
    unfold(window, "Your own animal")
    upload(window, tmp_path / "toy.gltf", zone="#rig")
    expect_current(window.locator("#rig-problem"), "needs toy data.bin")
    choose(window, "Pose", "Grazing")
    expect_current(caption := window.locator("#caption"), "Zebra, grazing")
    upload(window, tmp_path / "toy.gltf", tmp_path / "toy data.bin", zone="#rig")
    expect_current(caption, "Your animal, grazing")
    window.get_by_role("button", name="Remove it").click()
    expect_current(caption, "Zebra, grazing")


def test_own_backgrounds_show_until_they_are_refused(window):
    open_tab(window, "Generate")
    unfold(window, "Your own backgrounds")
    upload(window, photo("field.png", 0), zone="#backgrounds")
    expect_current(caption := window.locator("#caption"), "on your photo")
    upload(window, {"name": "broken.jpg", "mimeType": "image/jpeg", "buffer": b"not a photo"}, zone="#backgrounds")
    expect_current(window.locator("#backgrounds-problem"), "broken.jpg")
    expect_current(caption, "savanna")


def test_a_set_is_offered_only_while_it_matches_the_settings(window):
    open_tab(window, "Dataset")
    window.get_by_label("number input for Pictures").fill("2")
    window.get_by_role("button", name="Make the set").click()
    expect(archive := window.locator("a[download='spac-animals-coco.zip']")).to_be_visible()
    window.locator("#set .thumbnail").last.click()
    expect(window.locator("#set figure").last).to_be_in_viewport(ratio=0.9)
    window.get_by_label("Seed").fill("5")
    expect(archive).to_be_hidden()
    expect(window.locator("#command textarea")).to_have_value(re.compile("--seed 5"))
    window.get_by_label("Seed").fill("0")
    expect(archive).to_be_visible()
