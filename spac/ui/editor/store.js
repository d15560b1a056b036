// The project as the server last told it, the edits that it has not confirmed, and undo.

const root = element.firstElementChild.attachShadow({ mode: "open" }); // out of reach of Gradio's styles
root.innerHTML = MARKUP;
const $ = (selector) => root.querySelector(selector);
const $$ = (selector) => [...root.querySelectorAll(selector)];

// A point is [x, y, visibility, score], as in project.py.
const UNLABELLED = 0, HIDDEN = 1, VISIBLE = 2, SETTLED = 1, DOUBT = 0.7;
const isPlaced = (point) => point[2] !== UNLABELLED;
const isOpen = (point) => !isPlaced(point) && point[3] < SETTLED;
const isAbsent = (point) => !isPlaced(point) && point[3] === SETTLED;
const isDoubtful = (point) => isPlaced(point) && point[3] > 0 && point[3] < DOUBT;

const KEY = "spac-project-key", EDITS = "spac-edit";
const storage = (() => {
  try {
    return localStorage;
  } catch {
    return {}; // some browsers deny it to a page in a frame
  }
})();

const store = {
  state: {}, // the server's last answers
  wanted: Number(history.state?.spacPicture) || null, // the picture to show
  picture: null, // the server's, with the outbox and the draft applied
  draft: null, // the edit of a drag that has not ended
  outbox: [],
  undone: [],
  done: [],
  unsent: "", // why the outbox cannot be sent
};

class Unsent extends Error {}

async function ask(action, details = {}) {
  const reply = await server.ask({ action, details, key: storage[KEY] ?? null }).catch(() => null);
  if (!reply || reply.retry) throw new Unsent(reply?.retry ?? "The server does not answer.");
  if (reply.problem) throw new Error(reply.problem);
  if (reply.key) storage[KEY] = reply.key;
  return reply.result;
}

let wake = () => {}, woken = false;

function syncSoon() {
  woken = true;
  wake();
}

// One request at a time, so that no answer is older than the one before it.
async function syncForever() {
  while (element.isConnected) {
    woken = false;
    if (store.outbox.length || !store.state.terms || (!document.hidden && element.offsetParent)) await sync();
    if (store.state.terms && spac.toLabel.length) addFiles(spac.toLabel.splice(0));
    const busy = store.state.activity || store.state.training?.stage === "running";
    if (!woken && (store.unsent || !store.outbox.length)) {
      await new Promise((resolve) => setTimeout((wake = resolve), busy ? 400 : 1500));
    }
  }
}

async function sync() {
  store.outbox = store.outbox.filter(({ slot }) => slot in storage); // another tab may have sent them
  const [sending] = store.outbox;
  const view = { picture: store.wanted, version: store.state.version };
  const settle = () => sending && delete storage[store.outbox.shift().slot];
  try {
    const edit = sending && { project: store.state.project, edit: sending.edit };
    const state = await ask(sending ? "edit" : "state", { ...edit, ...view });
    store.unsent = "";
    if (state.project === store.state.project) settle();
    else openProject(state.project);
    if (state.problem) toast(state.problem);
    Object.assign(store.state, state);
    if (store.wanted === view.picture) store.wanted = state.picture?.id ?? null;
  } catch (error) {
    store.unsent = error instanceof Unsent ? error.message : "";
    if (!store.unsent) {
      settle();
      toast(error.message);
    }
  }
  rebuild();
}

// Edits stay in the browser until they are saved, so those from before a reload or a crash are found here.
function openProject(project) {
  const slots = Object.keys(storage).filter((slot) => slot.startsWith(`${EDITS}:${project}:`));
  const outbox = slots.sort().map((slot) => ({ slot, edit: JSON.parse(storage[slot]) }));
  Object.assign(store, { state: {}, outbox, done: [], undone: [] });
}

function rebuild() {
  const edits = [...store.outbox.map(({ edit }) => edit), store.draft];
  const saved = store.state.picture;
  store.picture = saved && edits.filter((edit) => edit?.picture === saved.id).reduce(applied, saved);
  render();
}

function goTo(picture) {
  store.wanted = picture;
  history.replaceState({ ...history.state, spacPicture: picture }, "");
  syncSoon();
}

// What `apply_edit` in edits.py will make of a picture.
function applied(picture, edit) {
  const result = structuredClone(picture);
  for (const [id, change] of Object.entries(edit.instances)) {
    if (!change) {
      delete result.instances[id];
    } else if (id in result.instances || change.box) {
      const { box, points } = result.instances[id] ?? {};
      result.instances[id] = { box: change.box ?? box, points: { ...points, ...structuredClone(change.points) } };
    }
  }
  const points = Object.values(result.instances).flatMap((instance) => Object.values(instance.points));
  result.accepted = edit.accepted ?? (result.accepted && points.every((point) => point[3] === SETTLED));
  if (result.accepted) points.forEach((point) => (point[3] = SETTLED));
  return result;
}

function difference(from, to) {
  const differs = (a, b) => String(a) !== String(b);
  const accepting = to.accepted && !from.accepted;
  const edit = { picture: to.id, instances: {}, accepted: from.accepted === to.accepted ? null : to.accepted };
  for (const id of Object.keys(from.instances)) if (!(id in to.instances)) edit.instances[id] = null;
  for (const [id, { box, points }] of Object.entries(to.instances)) {
    const old = from.instances[id];
    const sent = ([key, point]) => differs(point, old?.points[key]) || (accepting && point[3] < SETTLED);
    const change = { box: differs(box, old?.box) ? box : null, points: Object.entries(points).filter(sent) };
    if (accepting || change.box || change.points.length) {
      edit.instances[id] = { ...change, points: Object.fromEntries(change.points) };
    }
  }
  return edit;
}

function editOf(alter) {
  store.draft = null;
  const before = store.outbox.filter(({ edit }) => edit.picture === store.picture.id);
  const from = before.map(({ edit }) => edit).reduce(applied, store.state.picture);
  const to = structuredClone(from);
  alter(to);
  const forward = difference(from, to);
  return { forward, backward: difference(applied(from, forward), from) };
}

// Show what `alter` makes of the picture, without keeping it.
function preview(alter) {
  store.draft = alter && editOf(alter).forward;
  rebuild();
}

// Save what `alter` makes of the picture. Changes in a row that share a `run` are undone as one.
function change(alter, run = null) {
  const step = { ...editOf(alter), run };
  if (step.forward.accepted === null && !Object.keys(step.forward.instances).length) return rebuild();
  if (run && store.done.at(-1)?.run === run) step.backward = store.done.pop().backward;
  store.done.push(step);
  store.undone = [];
  send(step.forward);
}

function retrace(from, to, direction) {
  const step = from.pop();
  to.push(step);
  goTo(step[direction].picture);
  send(step[direction]);
}

let lastSlot = 0;

function send(edit) {
  lastSlot = Math.max(lastSlot + 1, Date.now());
  const slot = `${EDITS}:${store.state.project}:${lastSlot}:${Math.random()}`;
  storage[slot] = JSON.stringify(edit);
  store.outbox.push({ slot, edit });
  rebuild();
  syncSoon();
}
