// Adding pictures, the skeleton, downloads, training and the list of keys.

const PRESETS = { ap10k: "Four legs (AP-10K)", openmonkey: "Primate (OpenMonkey)", full: "Every built-in point", bird: "Bird" };
const ARROWS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };
let uploading = "";

function closeDialogs() {
  for (const dialog of $$("dialog[open]")) dialog.close();
}

function openDialog(name) {
  closeDialogs();
  for (const each of $$("dialog .problem")) each.textContent = "";
  $(`#${name}-dialog`).showModal();
}

function complain(text) {
  const place = $("dialog[open] .problem");
  if (place) place.textContent = text;
  else toast(text);
}

async function order(action, details) {
  await ask(action, details);
  syncSoon();
}

async function addFiles(files) {
  const { upload_bytes, pictures = Infinity } = store.state.terms;
  closeDialogs();
  try {
    const large = files.find((file) => file.size > upload_bytes);
    if (large) throw new Error(`${large.name} has over ${upload_bytes / 2 ** 20} MB.`);
    if (files.length > pictures) throw new Error(`Choose up to ${pictures} files.`);
    const uploaded = [];
    for (const file of files) {
      uploading = `Uploading ${uploaded.length + 1} of ${files.length}...`;
      render();
      uploaded.push({ path: (await upload(file)).path });
    }
    if (uploaded.length) await order("upload", { files: uploaded });
  } catch (error) {
    toast(error.message);
  }
  uploading = "";
}

async function download(button) {
  button.disabled = true;
  try {
    const path = await ask("download", { what: button.dataset.download });
    const { root: address, api_prefix: prefix } = window.gradio_config;
    make("a", { href: `${address}${prefix}/file=${encodeURI(path)}`, download: path.split(/[/\\]/).pop() }).click();
  } catch (error) {
    complain(error.message);
  }
  button.disabled = false;
}

// The skeleton being edited. Rows refer to each other, so they can be renamed, moved and removed freely.
let rows = [], lines = [];

function startFrom({ names, edges, mirror_order }, isCurrent) {
  rows = names.map((name) => ({ name, was: isCurrent ? name : null }));
  rows.forEach((row, index) => (row.partner = mirror_order[index] === index ? null : rows[mirror_order[index]]));
  lines = edges.map((edge) => [...edge].sort((a, b) => a - b).map((index) => rows[index]));
  drawRows();
}

async function openSkeletonDialog() {
  const presets = Object.entries(await ask("skeletons"));
  const button = ([name, preset]) => make("button", { onclick: () => startFrom(preset, false) }, PRESETS[name] ?? name);
  $("#presets").replaceChildren(make("span", { className: "quiet" }, "Start from"), ...presets.map(button));
  startFrom(skeleton(), true);
  openDialog("skeleton");
}

function drawRows() {
  const focused = $$("#rows :is(input, select, button)").indexOf(root.activeElement);
  $("#rows").replaceChildren(...rows.map(drawnRow));
  $$("#rows :is(input, select, button)")[focused]?.focus();
}

function drawnRow(row, index) {
  const redrawing = (alter) => (event) => {
    alter(event.target);
    drawRows();
  };
  const menu = (ariaLabel, value, take) => {
    const options = rows.map((other, n) => Object.assign(new Option(other.name, n, false, other === value), { hidden: other === row }));
    return make("select", { ariaLabel, onchange: redrawing((select) => take(rows[select.value])) }, new Option("none", -1), ...options);
  };
  const rename = ({ target }) => {
    row.name = target.value;
    for (const option of $$(`#rows option[value="${index}"]`)) option.text = row.name;
  };
  const unpair = (...gone) => rows.forEach((other) => gone.includes(other.partner) && (other.partner = null));
  const pair = (other) => {
    unpair(row, other);
    row.partner = other;
    if (other) other.partner = row;
  };
  const line = lines.find(([, end]) => end === row);
  const join = (other) => (lines = [...lines.filter((each) => each !== line), ...(other ? [[other, row]] : [])]);
  const raise = () => rows.splice(index - 1, 0, ...rows.splice(index, 1));
  const remove = () => {
    unpair(...rows.splice(index, 1));
    lines = lines.filter((each) => !each.includes(row));
  };
  return make("div", { className: "row" },
    make("input", { value: row.name, maxLength: 80, ariaLabel: "Name", placeholder: "name", oninput: rename }),
    menu("Mirror partner", row.partner, pair),
    menu("Line to", line?.[0], join),
    make("button", { ariaLabel: "Move up", disabled: !index, onclick: redrawing(raise) }, "↑"),
    make("button", { ariaLabel: "Remove", onclick: redrawing(remove) }, "×"));
}

$("#add-row").onclick = () => {
  rows.push({ name: "", was: null, partner: null });
  drawRows();
  $("#rows .row:last-child input").focus();
};

$("#use-skeleton").onclick = async () => {
  const indices = (pair) => pair.map((row) => rows.indexOf(row));
  try {
    await order("skeleton", {
      names: rows.map((row) => row.name),
      edges: lines.map(indices),
      mirror_pairs: rows.map((row) => indices([row, row.partner])).filter(([a, b]) => a < b),
      renamed: Object.fromEntries(rows.filter((row) => row.was).map((row) => [row.was, row.name])),
    });
    Object.assign(store, { done: [], undone: [] }); // they name the old keypoints
    closeDialogs();
  } catch (error) {
    complain(error.message);
  }
};

function drawTraining() {
  const { training, terms } = store.state;
  const [working, trained] = ["running", "trained"].map((stage) => training?.stage === stage);
  const stages = !terms.folder ? ["away"] : working ? ["running"] : trained ? ["trained", "ready"] : ["ready"];
  for (const part of $$("[data-stage]")) part.hidden = !stages.includes(part.dataset.stage);
  $("[data-action=train]").textContent = working ? `Training ${Math.round(100 * training.share)}%` : "Train";
  $("[data-action=start]").textContent = trained ? "Train again" : "Start training";
  $("[data-action=start]").disabled = !acceptedCount();
  $("#train-plan").textContent =
    !acceptedCount() ? "Accept some pictures first: about ten go a long way. Proposals are never trained on."
    : trained ? "The proposals now come from this model. Accept more pictures to improve it."
    : `Training learns from your ${plural(acceptedCount(), "accepted picture")}. It takes some minutes, and goes further
       than the quick refit behind the proposals.`;
  if (working) {
    const left = training.seconds_left, bar = $("#train-dialog progress");
    if (training.share) bar.value = training.share;
    else bar.removeAttribute("value");
    $("#time-left").textContent =
      left === null ? "Working out the time left" : left > 45 ? `About ${plural(Math.round(left / 60), "minute")} left` : "Nearly done";
    $("#train-line").textContent = training.line;
  }
  whenChanged("training", training?.stage, () => {
    if (training?.stage === "failed") complain(`The training failed. ${training.line}`);
    if (trained) ask("outcome").then((outcome) => outcome && drawOutcome(outcome), (error) => complain(error.message));
  });
}

function drawOutcome({ pck_before, pck_after, held_out, measured, findings, pictures, folder }) {
  const score = (name, value) => make("p", {}, make("span", {}, name), make("b", {}, value === null ? "–" : `${Math.round(value)}%`));
  const title = make("span", { className: "quiet" }, `Points on target (PCK@0.05) in ${plural(held_out, "held-out picture")}`);
  $("#scores").replaceChildren(...(pck_after === null ? [] : [score("Before", pck_before), score("After", pck_after), title]));
  const tile = (src, caption) => make("figure", {}, make("img", { src, alt: "" }), make("figcaption", {}, caption));
  const pair = ([old, now, learned]) => [tile(old, "Before"), tile(now, learned ? "After, learned from" : "After")];
  $("#pairs").replaceChildren(...pictures.flatMap(pair));
  $("#scores").classList.toggle("better", pck_after > pck_before);
  $("#measured").textContent = `${measured} Points that you accepted without moving them favour the model before.`;
  $("#saved-in").replaceChildren("Use it with ", make("code", {}, `--model ${folder}`));
  $("#train-dialog details pre").textContent = findings;
  if (!$("dialog[open]")) toast("The training is done. Press Train to see the result.");
}

function drawKeys() {
  const described = Object.values(ACTIONS).filter(([keys]) => keys);
  for (const text of new Set(described.map(([, each]) => each))) {
    const keys = described.filter(([, each]) => each === text).map(([each]) => each.split(" ")[0]);
    $("#help-dialog dl").append(make("dt", {}, ...keys.map((key) => make("kbd", {}, ARROWS[key] ?? key))), make("dd", {}, text));
  }
  for (const button of $$("#editor [data-action]")) {
    const [keys, text] = ACTIONS[button.dataset.action];
    button.title = `${text} (${keys.split(" ")[0]})`;
    if (button.querySelector("svg") || button.matches(".round")) button.ariaLabel = button.querySelector("span")?.textContent ?? text;
  }
}
