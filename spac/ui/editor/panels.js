// Everything round the stage, drawn from `store` and `chosen`.

const shown = {}; // what each slow part was last drawn from
let guides = null, toastTimer = null;

function whenChanged(part, value, draw) {
  const text = JSON.stringify([store.state.project, value]);
  if (shown[part] === text) return;
  shown[part] = text;
  draw();
}

const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const acceptedCount = () => store.state.pictures.filter((each) => !each.waits).length;

function toast(text) {
  Object.assign($("#toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), 7000);
}

function render() {
  const { terms, activity } = store.state;
  $("#empty-project").hidden = !(terms || store.unsent) || Boolean(store.picture);
  $("#editor").hidden = !store.picture;
  $("#waiting").textContent = uploading || store.unsent || (activity && `${activity}...`) || "Photos or a short video";
  if (terms) whenChanged("terms", terms, () => drawTerms(terms));
  if (!store.picture) return;
  whenChanged("picture", store.picture.id, openPicture);
  if (!point() && animalIds().length) {
    chosen.animal = animal() ? chosen.animal : animalIds()[0];
    chosen.key = neediest(chosen.animal);
    chosen.seen.add(chosen.animal);
  }
  whenChanged("guides", skeleton().keys, loadGuides);
  whenChanged("strip", store.state.pictures.map(({ id }) => id), drawStrip);
  whenChanged("list", skeleton().names, drawPointList);
  for (const draw of [drawStage, drawHeader, drawButtons, drawChosen, drawHint, markStrip, markPointList, drawTraining]) draw();
}

function drawTerms({ folder, pictures, minutes, suffixes, upload_bytes, has_media }) {
  const text = folder
    ? `Pictures are copied into ${folder}, without their metadata.`
    : `Up to ${pictures} pictures, from files of up to ${upload_bytes / 2 ** 20} MB. Only this browser can open them,
       and they are deleted ${minutes} minutes after your last change.`;
  for (const each of $$(".terms")) each.textContent = text;
  $("#files").accept = suffixes.join(",");
  $("#more").hidden = $("#unlabelled").hidden = !has_media;
  $("[data-action=forget]").hidden = Boolean(folder);
}

async function openPicture() {
  const { id } = store.picture, [first = null] = animalIds();
  Object.assign(chosen, { animal: first, key: first && neediest(first), corner: null, mode: "adjust" });
  chosen.seen = new Set([first]);
  [gesture, store.draft] = [null, null];
  photo.removeAttribute("src");
  frame(animal()?.box);
  if (!$("dialog[open]")) stage.focus({ preventScroll: true });
  try {
    const source = await ask("picture", { id });
    if (store.picture?.id === id) photo.src = source;
  } catch (error) {
    toast(error.message);
    if (error instanceof Unsent) delete shown.picture;
  }
}

async function loadGuides() {
  guides = await ask("guides").catch(() => null); // the editor works without them
  render();
}

function drawHeader() {
  const { pictures, activity, learned } = store.state, kept = store.outbox.length;
  $("#progress b").textContent = `${acceptedCount()} of ${pictures.length} accepted`;
  Object.assign($("#progress progress"), { max: pictures.length, value: acceptedCount() });
  const [kind, text] =
    store.unsent ? ["bad", `${store.unsent} ${kept ? `This browser keeps ${plural(kept, "change")} to save later.` : ""}`]
    : kept ? ["busy", "Saving..."]
    : uploading || activity ? ["busy", uploading || `Saved. ${activity}...`]
    : ["good", learned ? `Saved. The proposals have learned from ${plural(learned, "animal")}.` : "Saved"];
  whenChanged("status", text, () => Object.assign($("#status"), { className: kind, textContent: text }));
}

function drawButtons() {
  const pressed = {
    box: chosen.mode === "box",
    place: chosen.mode === "place",
    names: chosen.names,
    hidden: point()?.[2] === HIDDEN,
    absent: Boolean(point()) && isAbsent(point()),
  };
  for (const button of $$("#editor [data-action]")) {
    const { action } = button.dataset;
    button.disabled = !ACTIONS[action][2]();
    if (action in pressed) button.ariaPressed = pressed[action];
  }
  const ids = animalIds(), seen = ids.filter((id) => chosen.seen.has(id)).length;
  $("[data-action=accept] span").textContent =
    chosen.mode === "box" ? "Add a box here"
    : unseenAnimal() ? `Next animal ${seen + 1}/${ids.length}`
    : store.picture.accepted ? "Accepted" : "Accept";
  $("[data-action=accept]").classList.toggle("done", store.picture.accepted && chosen.mode !== "box");
  $("#picture-name").textContent = store.picture.name.split("/").pop();
  $("[data-action=train]").classList.toggle("primary", acceptedCount() === store.state.pictures.length);
}

function describe(each) {
  if (!isPlaced(each)) return isOpen(each) ? ["open", "to place"] : ["absent", "absent"];
  if (each[2] === HIDDEN) return ["hidden", "hidden"];
  if (each[3] === SETTLED) return ["settled", "✓"];
  return [isDoubtful(each) ? "doubtful" : "proposed", each[3] ? `${Math.min(99, Math.round(100 * each[3]))}%` : "..."];
}

const STATES = {
  open: "Click where it belongs.",
  absent: "Absent. Click to place it.",
  hidden: "Hidden behind something.",
  settled: "Placed.",
  doubtful: "The model is unsure. Check it.",
  proposed: "Proposed by the model.",
};

function drawChosen() {
  $("#chosen h3").textContent = point() ? spoken(keyIndex()) : "No animal";
  $("#chosen p").textContent = point() ? STATES[describe(point())[0]] : "Add one by drawing its box.";
  const side = sideOf(chosen.key) === "right" ? "right" : "left", spot = point() && guides?.[side].places[chosen.key];
  $("#guide").className = spot ? sideOf(chosen.key) : "unknown";
  $("#guide figcaption").textContent = spot ? `its ${side} side` : guides && point() ? "your own point" : "";
  if (guides) whenChanged("guide", [side, skeleton().keys], () => ($("#guide img").src = guides[side].image));
  if (spot) Object.assign($("#guide i").style, { left: `${100 * spot[0]}%`, top: `${100 * spot[1]}%` });
}

function drawHint() {
  const waits = store.state.activity && animal() && isBlank(animal());
  const doubts = Object.values(animal()?.points ?? {}).filter(isDoubtful).length;
  $("#hint").textContent =
    store.unsent ? store.unsent
    : chosen.mode === "box" ? "Drag a box round the animal"
    : waits ? "Proposing..."
    : isPlacing() && (chosen.mode === "place" || isOpen(point())) ? `Click the ${spoken(keyIndex())}, or mark it absent`
    : acceptedCount() === store.state.pictures.length ? "Every picture is accepted. Train, or add more."
    : !store.done.length ? `Drag what is wrong${doubts ? ", starting with the red rings" : ""}, then accept` : "";
}

const thumbnails = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    thumbnails.unobserve(target);
    const show = (source) => (target.style.backgroundImage = `url(${source})`);
    ask("picture", { id: Number(target.value), small: true }).then(show, () => {}); // opening it will say why
  }
});

function drawStrip() {
  const buttons = store.state.pictures.map(({ id, name }, index) =>
    make("button", { value: id, title: name, ariaLabel: `Picture ${index + 1}`, onclick: () => goTo(id) }));
  $("#strip").replaceChildren(...buttons.map((button) => make("li", {}, button)));
  buttons.forEach((button) => thumbnails.observe(button));
}

function markStrip() {
  whenChanged("strip marks", [store.state.version, store.picture.id], () => {
    $$("#strip button").forEach((button, index) => {
      const { id, waits } = store.state.pictures[index];
      button.classList.toggle("accepted", !waits);
      button.ariaCurrent = id === store.picture.id;
    });
  });
  whenChanged("strip scroll", store.picture.id, () => scrollWithin($("#strip"), $("#strip [aria-current=true]")));
}

function drawPointList() {
  const row = (key, index) =>
    make("button", { className: sideOf(key), onclick: () => choose(key) }, make("i"), make("span", {}, spoken(index)), make("small"));
  $("#points").replaceChildren(...skeleton().keys.map((key, index) => make("li", {}, row(key, index))));
}

function markPointList() {
  $$("#points button").forEach((button, index) => {
    const key = skeleton().keys[index], each = animal()?.points[key];
    [button.dataset.state, button.lastChild.textContent] = each ? describe(each) : ["absent", ""];
    Object.assign(button, { ariaCurrent: key === chosen.key, disabled: !each });
  });
  whenChanged("list scroll", chosen.key, () => scrollWithin($("#points"), $("#points [aria-current=true]")));
}

// `scrollIntoView` would move the whole page too.
function scrollWithin(list, item) {
  if (!item) return;
  const [outer, inner] = [list, item].map((node) => node.getBoundingClientRect());
  const beyond = (low, high) => Math.min(0, inner[low] - outer[low] - 6) + Math.max(0, inner[high] - outer[high] + 6);
  list.scrollBy(beyond("left", "right"), beyond("top", "bottom"));
}
