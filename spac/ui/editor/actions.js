// All that the user can do, each with its keys. Buttons name an action in `data-action`.

const chosen = {
  animal: null,
  key: null, // the keypoint
  corner: null, // of the box, from 0 to 3, while the arrow keys resize it
  mode: "adjust", // or "place" while clicking through the points, or "box" while one is drawn
  seen: new Set(), // the animals of this picture that have been looked at
  names: true,
};

const skeleton = () => store.state.skeleton;
const animalIds = () => Object.keys(store.picture?.instances ?? {});
const animal = (picture = store.picture) => picture?.instances[chosen.animal];
const point = () => animal()?.points[chosen.key];
const keyIndex = () => skeleton().keys.indexOf(chosen.key);
const partnerOf = (index) => skeleton().mirror_order[index];
const spoken = (index) => skeleton().names[index].replaceAll("_", " ");
const unseenAnimal = () => !store.picture.accepted && animalIds().find((id) => !chosen.seen.has(id));
const isBlank = ({ points }) => Object.values(points).every((each) => each[3] === 0);
const isPlacing = () => Boolean(point()) && (chosen.mode === "place" || !isPlaced(point()));
const rounded = (value) => Math.round(value * 100) / 100;
const onPicture = (xy) => xy.map((value, axis) => rounded(Math.min(Math.max(value, 0), store.picture.size[axis])));
const cornersOf = ([x, y, width, height]) => [[x, y], [x + width, y], [x + width, y + height], [x, y + height]];
const after = (list, item, step = 1) => list.at((list.indexOf(item) + step) % list.length);

function boxBetween(a, b) {
  const [[left, top], [right, bottom]] = [Math.min, Math.max].map((pick) => onPicture([0, 1].map((n) => pick(a[n], b[n]))));
  return [left, top, rounded(right - left), rounded(bottom - top)];
}

function choose(key, id = chosen.animal) {
  Object.assign(chosen, { key, animal: id, corner: null });
  chosen.seen.add(id);
  render();
}

// The point that most needs a person: the first without a place, or else the most doubtful.
function neediest(id) {
  const { points } = store.picture.instances[id];
  const score = (key) => (isOpen(points[key]) ? -1 : points[key][3]);
  return skeleton().keys.reduce((best, key) => (score(key) < score(best) ? key : best));
}

function chooseAnimal(id) {
  choose(neediest(id), id);
  frame(animal().box);
}

function stepPoint(step, wanted = () => true) {
  const { keys } = skeleton();
  const round = keys.map((_, n) => keys.at((keyIndex() + step * (n + 1)) % keys.length));
  choose(round.find((key) => wanted(animal().points[key])) ?? chosen.key);
  if (isPlaced(point())) reveal(point());
}

const movingPoint = (xy) => (picture) => {
  const { points } = animal(picture);
  points[chosen.key] = [...onPicture(xy), points[chosen.key][2] || VISIBLE, SETTLED];
};

function place(xy) {
  change(movingPoint(xy));
  advance();
}

function advance() {
  if (chosen.mode !== "place") return stepPoint(1, isOpen);
  if (keyIndex() === skeleton().keys.length - 1) setMode("adjust");
  else stepPoint(1);
}

function toggleHidden() {
  const [x, y, visibility] = point();
  change((picture) => (animal(picture).points[chosen.key] = [x, y, visibility === HIDDEN ? VISIBLE : HIDDEN, SETTLED]));
}

function toggleAbsent() {
  const wasPlacing = isPlacing(), reopens = isAbsent(point()) && chosen.mode !== "place";
  change((picture) => (animal(picture).points[chosen.key] = [0, 0, UNLABELLED, reopens ? 0 : SETTLED]));
  if (wasPlacing && !reopens) advance();
}

function dropDoubtful() {
  change((picture) => {
    const { points } = animal(picture);
    for (const key in points) if (isDoubtful(points[key])) points[key] = [0, 0, UNLABELLED, SETTLED];
  });
}

// A score of 0 asks the server for a new proposal.
function release(instance, all) {
  for (const each of Object.values(instance.points)) if (all || each[3] < SETTLED) each[3] = 0;
}

const resizing = (box) => (picture) => {
  animal(picture).box = box;
  release(animal(picture), false);
};

function addAnimal(box) {
  const id = String(2 ** 20 + Math.floor(Math.random() * 2 ** 30)); // two tabs cannot agree on the next number
  const points = Object.fromEntries(skeleton().keys.map((key) => [key, [0, 0, UNLABELLED, 0]]));
  chosen.mode = "adjust";
  change((picture) => (picture.instances[id] = { box, points }));
  choose(skeleton().keys[0], id);
}

function nudge(across, down, event) {
  const step = (event.shiftKey ? 10 : 1) / view.scale;
  const moved = ([x, y]) => [x + across * step, y + down * step];
  const corners = cornersOf(animal().box), run = `${chosen.animal} ${chosen.corner ?? chosen.key}`;
  if (chosen.corner !== null) {
    change(resizing(boxBetween(moved(corners[chosen.corner]), corners[(chosen.corner + 2) % 4])), run);
  } else {
    const middle = [0, 1].map((axis) => (corners[0][axis] + corners[2][axis]) / 2);
    change(movingPoint(isPlaced(point()) ? moved(point()) : middle), run);
    reveal(point());
  }
}

// The chosen point, and all that lines join to it without crossing the midline.
function limb() {
  const found = new Set([keyIndex()]);
  for (const index of found) {
    for (const edge of skeleton().edges.filter((ends) => ends.includes(index))) {
      for (const end of edge) if (partnerOf(end) !== end && !found.has(partnerOf(end))) found.add(end);
    }
  }
  return [...found];
}

function swap(indices) {
  const { keys } = skeleton();
  const settled = (each) => (isOpen(each) ? each : [...each.slice(0, 3), SETTLED]); // or the model would swap them back
  change((picture) => {
    const { points } = animal(picture);
    for (const [a, b] of indices.map((index) => [keys[index], keys[partnerOf(index)]])) {
      [points[a], points[b]] = [settled(points[b]), settled(points[a])];
    }
  });
}

function setMode(mode) {
  chosen.mode = mode;
  if (mode === "place") choose(skeleton().keys[0]);
  render();
}

function accept() {
  const onStage = (share) => toPicture(stageSize().map((side) => side * share));
  if (chosen.mode === "box") return addAnimal(boxBetween(onStage(0.25), onStage(0.75)));
  if (unseenAnimal()) return chooseAnimal(unseenAnimal());
  if (Object.values(store.picture.instances).some(isBlank)) return toast("An animal has no points yet. Place some.");
  const { pictures } = store.state, { id } = store.picture;
  const at = pictures.findIndex((each) => each.id === id);
  const next = [...pictures.slice(at + 1), ...pictures.slice(0, at)].find((each) => each.waits);
  const wasAccepted = store.picture.accepted;
  change((picture) => (picture.accepted = true));
  if (next) goTo(next.id);
  else if (wasAccepted) stepPicture(1);
}

function stepPicture(step) {
  goTo(after(store.state.pictures.map(({ id }) => id), store.wanted, step));
}

const hasPicture = () => Boolean(store.picture) && store.picture.id === store.wanted;
const hasAnimal = () => hasPicture() && Boolean(point());
const always = () => true;
const NUDGE = "Move the point; with Shift, ten times as far";

// Each is [its keys, what it does, when it can be done, how].
const ACTIONS = {
  accept: ["Enter", "Accept the picture, and go on", hasPicture, accept],
  previous: [", PageUp", "Previous picture", hasPicture, () => stepPicture(-1)],
  next: [". PageDown", "Next picture", hasPicture, () => stepPicture(1)],
  undo: ["Z Ctrl+Z", "Undo", () => store.done.length, () => retrace(store.done, store.undone, "backward")],
  redo: ["Y Ctrl+Y Ctrl+Shift+Z", "Redo", () => store.undone.length, () => retrace(store.undone, store.done, "forward")],

  nextPoint: ["E", "Next point", hasAnimal, () => stepPoint(1)],
  previousPoint: ["Q", "Previous point", hasAnimal, () => stepPoint(-1)],
  doubt: ["D", "Next doubtful point", hasAnimal, () => stepPoint(1, (each) => isDoubtful(each) || isOpen(each))],
  left: ["ArrowLeft", NUDGE, hasAnimal, (event) => nudge(-1, 0, event)],
  right: ["ArrowRight", NUDGE, hasAnimal, (event) => nudge(1, 0, event)],
  up: ["ArrowUp", NUDGE, hasAnimal, (event) => nudge(0, -1, event)],
  down: ["ArrowDown", NUDGE, hasAnimal, (event) => nudge(0, 1, event)],
  hidden: ["H", "Hidden: covered, but you can tell where", () => hasAnimal() && isPlaced(point()), toggleHidden],
  absent: ["X", "Absent: out of the picture, or you cannot tell where", hasAnimal, toggleAbsent],
  allAbsent: ["Shift+X", "Mark every doubtful point absent", hasAnimal, dropDoubtful],
  swapLimb: ["S", "Swap left and right for this limb", () => hasAnimal() && partnerOf(keyIndex()) !== keyIndex(), () => swap(limb())],
  swapAnimal: ["Shift+S", "Swap left and right for the animal", hasAnimal, () =>
    swap([...skeleton().keys.keys()].filter((index) => index < partnerOf(index)))],
  place: ["C", "Click through the points in order", hasAnimal, () => setMode(chosen.mode === "place" ? "adjust" : "place")],

  nextAnimal: ["A", "Next animal", hasAnimal, () => chooseAnimal(after(animalIds(), chosen.animal))],
  box: ["B", "Add an animal: drag its box, or press Enter", hasPicture, () => setMode(chosen.mode === "box" ? "adjust" : "box")],
  corner: ["R", "Choose a corner of the box, for the arrow keys", hasAnimal, () => {
    chosen.corner = after([null, 0, 1, 2, 3], chosen.corner);
    render();
  }],
  delete: ["Delete Backspace", "Delete the animal", hasAnimal, () => change((picture) => delete picture.instances[chosen.animal])],
  propose: ["P", "Propose all of the animal's points again", hasAnimal, () => change((picture) => release(animal(picture), true))],
  leave: ["Escape", "Stop drawing or clicking through", () => hasPicture() && chosen.mode !== "adjust", () => setMode("adjust")],

  zoomIn: ["+ =", "Zoom in", hasPicture, () => zoomOnChosen(1.4)],
  zoomOut: ["-", "Zoom out", hasPicture, () => zoomOnChosen(1 / 1.4)],
  fit: ["F", "Fit the animal, or the whole picture", hasPicture, () =>
    frame(view.framed === "animal" || !animal() ? null : animal().box)],
  panUp: ["I", "Pan", hasPicture, () => pan(0, 60)],
  panLeft: ["J", "Pan", hasPicture, () => pan(60, 0)],
  panDown: ["K", "Pan", hasPicture, () => pan(0, -60)],
  panRight: ["L", "Pan", hasPicture, () => pan(-60, 0)],
  names: ["N", "Show or hide the names", hasPicture, () => {
    chosen.names = !chosen.names;
    render();
  }],

  add: ["M", "Add pictures", hasPicture, () => openDialog("add")],
  skeleton: ["G", "Choose or edit the skeleton", hasPicture, () => openSkeletonDialog()],
  download: ["O", "Download", hasPicture, () => openDialog("download")],
  train: ["T", "Train", hasPicture, () => openDialog("train")],
  help: ["?", "Keys", always, () => openDialog("help")],

  // These are in dialogs, which the Tab key walks through.
  choose: ["", "", always, () => $("#files").click()],
  more: ["", "", always, () => order("more", { count: Number($("#more input").value) }).then(closeDialogs)],
  start: ["", "", always, () => order("train", { unlabelled: $("#unlabelled input").checked })],
  cancel: ["", "", always, () => order("cancel")],
  predict: ["", "", always, () => document.querySelector("[role=tab][data-tab-id=predict]").click()],
  forget: ["", "", always, () => {
    if (confirm("Leave this project? You cannot come back to it, so download it first.")) delete storage[KEY];
    syncSoon();
  }],
};

async function act(name, event) {
  const [, , possible, run] = ACTIONS[name];
  try {
    if (possible()) await run(event);
  } catch (error) {
    complain(error.message);
  }
}

function actionFor(event) {
  const key = event.key.length === 1 ? event.key.toUpperCase() : event.key;
  const control = event.ctrlKey || event.metaKey ? "Ctrl+" : "";
  const named = (keys) => Object.keys(ACTIONS).find((name) => ACTIONS[name][0].split(" ").includes(keys));
  return event.altKey ? null : ((event.shiftKey && named(`${control}Shift+${key}`)) || named(control + key));
}
