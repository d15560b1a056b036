// The picture with its marks: zooming, drawing and the pointer. Marks are drawn in screen pixels, so they keep their size.

const stage = $("#stage"), photo = $("#photo");
const view = { scale: 1, x: 0, y: 0, framed: null }; // screen = picture * scale + (x, y)
const pointers = new Map();
let gesture = null;

const CLICK = 4, MOST_ZOOM = 24, LOUPE_ZOOM = 3, LETTER = 6.6, LINE = 15; // in screen pixels, but for the zooms
const stageSize = () => [stage.clientWidth, stage.clientHeight];
const toScreen = ([x, y]) => [x * view.scale + view.x, y * view.scale + view.y];
const toPicture = ([x, y]) => [(x - view.x) / view.scale, (y - view.y) / view.scale];
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const overlap = (a, b) => [0, 1].every((n) => a[n] < b[n] + b[n + 2] && b[n] < a[n] + a[n + 2]);
const sideOf = (key) => /^(left|right)_/.exec(key)?.[1] ?? "middle";

function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function mark(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

// Fill the stage with a box, or with the whole picture.
function frame(box) {
  const [left, top, width, height] = box ?? [0, 0, ...store.picture.size], [across, down] = stageSize();
  const scale = Math.min(across / width, down / height, MOST_ZOOM) / (box ? 1.22 : 1.04);
  const [x, y] = [across / 2 - (left + width / 2) * scale, down / 2 - (top + height / 2) * scale];
  Object.assign(view, { scale, x, y, framed: box ? "animal" : "picture" });
  drawStage();
}

function pan(across, down) {
  const [[width, height], [right, bottom]] = [store.picture.size.map((side) => side * view.scale), stageSize()];
  view.x = Math.min(Math.max(view.x + across, 40 - width), right - 40);
  view.y = Math.min(Math.max(view.y + down, 40 - height), bottom - 40);
  view.framed = null;
  drawStage();
}

function zoom(factor, [x, y]) {
  const least = Math.min(...stageSize().map((side, axis) => side / store.picture.size[axis]), MOST_ZOOM) / 2;
  const grown = Math.min(Math.max(view.scale * factor, least), MOST_ZOOM) / view.scale;
  view.scale *= grown;
  pan((view.x - x) * (grown - 1), (view.y - y) * (grown - 1));
}

function zoomOnChosen(factor) {
  zoom(factor, point() && isPlaced(point()) ? toScreen(point()) : stageSize().map((side) => side / 2));
}

function reveal(xy) {
  const inside = toScreen(xy).map((value, axis) => Math.min(Math.max(value, 30), stageSize()[axis] - 30) - value);
  if (inside.some(Boolean)) pan(...inside);
}

function drawStage() {
  if (!store.picture) return;
  const [width, height] = store.picture.size;
  Object.assign(photo.style, {
    width: `${width}px`,
    height: `${height}px`,
    transform: `translate(${view.x}px, ${view.y}px) scale(${view.scale})`,
  });
  stage.dataset.mode = chosen.mode === "box" || isPlacing() ? "aim" : "";
  const others = animalIds().filter((id) => id !== chosen.animal);
  const marks = [...others, ...(animal() ? [chosen.animal] : [])].map(drawnAnimal);
  if (gesture?.box) marks.push(drawnBox(gesture.box));
  $("#marks").replaceChildren(...marks);
}

function drawnBox(box) {
  const [x, y] = toScreen(box);
  return mark("rect", { class: "box", x, y, width: box[2] * view.scale, height: box[3] * view.scale });
}

function drawnAnimal(id) {
  const { box, points } = store.picture.instances[id], { keys, edges } = skeleton(), current = id === chosen.animal;
  const group = mark("g", { class: current ? "current" : "other", "data-animal": id });
  const placed = keys.filter((key) => points[key] && isPlaced(points[key]));
  group.append(drawnBox(box));
  for (const ends of edges.map((edge) => edge.map((index) => keys[index]))) {
    if (!ends.every((key) => placed.includes(key))) continue;
    const [[x1, y1], [x2, y2]] = ends.map((key) => toScreen(points[key]));
    const side = ends.map(sideOf).find((each) => each !== "middle") ?? "middle";
    group.append(mark("line", { class: "under", x1, y1, x2, y2 }), mark("line", { class: side, x1, y1, x2, y2 }));
  }
  for (const key of placed) {
    const [cx, cy] = toScreen(points[key]), [, , visibility, score] = points[key];
    const kinds = ["point", sideOf(key), visibility === HIDDEN && "hidden", score === 0 && "stale"];
    if (current && isDoubtful(points[key])) group.append(mark("circle", { class: "doubt", cx, cy, r: 10 }));
    if (current && key === chosen.key) group.append(mark("circle", { class: "ring", cx, cy, r: 14 }));
    const r = current ? 5 : 3;
    group.append(mark("circle", { class: kinds.filter(Boolean).join(" "), "data-key": key, cx, cy, r }));
  }
  if (!current) return group;
  cornersOf(box).map(toScreen).forEach(([x, y], corner) => {
    const kind = corner === chosen.corner ? "corner chosen" : "corner";
    group.append(mark("rect", { class: kind, x: x - 5, y: y - 5, width: 10, height: 10, rx: 2 }));
  });
  group.append(...drawnNames(points, placed));
  return group;
}

// The neediest names come first, and one with no free place beside its point is left out.
function drawnNames(points, placed) {
  const need = (key) => (key === chosen.key ? -1 : points[key][3]);
  const taken = placed.map((key) => toScreen(points[key])).map(([x, y]) => [x - 7, y - 7, 14, 14]);
  const named = placed.filter((key) => chosen.names || key === chosen.key).sort((a, b) => need(a) - need(b));
  return named.flatMap((key) => {
    const text = spoken(skeleton().keys.indexOf(key)).replace(/^(l|r)(eft|ight) /i, (_, side) => `${side.toUpperCase()} `);
    const [[x, y], width, gap] = [toScreen(points[key]), text.length * LETTER, key === chosen.key ? 18 : 13];
    const offsets = [[gap, -LINE / 2], [-gap - width, -LINE / 2], [-width / 2, -gap - LINE], [-width / 2, gap]];
    const spots = offsets.map(([across, down]) => [x + across, y + down, width, LINE]);
    const shows = ([left]) => left >= 0 && left + width <= stage.clientWidth;
    const free = spots.find((spot) => shows(spot) && !taken.some((other) => overlap(spot, other)));
    const spot = free ?? (key === chosen.key && spots[0]);
    if (!spot) return [];
    taken.push(spot);
    const kind = key === chosen.key ? "chosen" : isDoubtful(points[key]) ? "doubtful" : "";
    return mark("text", { class: kind, x: spot[0] + width / 2, y: spot[1] + 11.5 }, text);
  });
}

// A finger covers what it drags, so a magnified view appears in the far corner.
function drawLoupe(xy) {
  const loupe = $("#loupe"), context = loupe.getContext("2d"), side = loupe.width;
  loupe.hidden = !xy;
  if (!xy) return;
  const span = loupe.clientWidth / (LOUPE_ZOOM * view.scale);
  loupe.classList.toggle("right", toScreen(xy)[0] < stage.clientWidth / 2);
  context.clearRect(0, 0, side, side);
  context.drawImage(photo, xy[0] - span / 2, xy[1] - span / 2, span, span, 0, 0, side, side);
  for (const [color, lineWidth] of [["#000", 6], ["#fff", 3]]) {
    Object.assign(context, { strokeStyle: color, lineWidth });
    context.stroke(new Path2D(`M${side / 2} ${side / 2 - 26}v18m0 16v18m-26-26h18m16 0h18`));
  }
}

function positionOf(event) {
  const { left, top } = stage.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

// The nearest point or corner within reach. Of points that coincide, the chosen one wins.
function handleAt(at, event) {
  const handles = animalIds().flatMap((id) => {
    const { box, points } = store.picture.instances[id], current = id === chosen.animal;
    const placed = Object.entries(points).filter(([, each]) => isPlaced(each));
    return [
      ...placed.map(([key, xy]) => ({ id, key, xy, bias: !current ? 3 : key === chosen.key ? -2 : 0 })),
      ...(current ? cornersOf(box).map((xy, corner) => ({ id, corner, xy, bias: 2 })) : []),
    ];
  });
  const far = (handle) => distance(toScreen(handle.xy), at) + handle.bias;
  return handles.filter((handle) => far(handle) <= (event.pointerType === "touch" ? 26 : 14)).sort((a, b) => far(a) - far(b))[0];
}

// A gesture may have `move` and `end`, which follow a drag, and `click`, which stands for both if there was none.
function gestureAt(start, event) {
  const handle = handleAt(start, event), placing = isPlacing(), origin = toPicture(start);
  if (chosen.mode === "box") {
    return {
      move(at) {
        this.box = boxBetween(origin, toPicture(at));
        drawStage();
      },
      end() {
        addAnimal(this.box);
      },
    };
  }
  const click = () => {
    const inside = (id) => overlap(store.picture.instances[id].box, [...origin, 0, 0]);
    const other = !(animal() && inside(chosen.animal)) && animalIds().find(inside);
    if (placing && (chosen.mode === "place" || isOpen(point()) || !handle)) place(origin);
    else if (handle?.key) choose(handle.key, handle.id);
    else if (other) choose(neediest(other), other);
  };
  if (!handle) return { click, move: (at, from) => pan(at[0] - from[0], at[1] - from[1]) };
  // It keeps its distance from the pointer, so that it does not jump when it is taken.
  const target = (at) => onPicture(toPicture(at).map((value, axis) => value + handle.xy[axis] - origin[axis]));
  const opposite = handle.key ? null : cornersOf(animal().box)[(handle.corner + 2) % 4];
  const alter = (at) => (handle.key ? movingPoint(target(at)) : resizing(boxBetween(target(at), opposite)));
  return {
    click,
    move(at) {
      if (handle.key) Object.assign(chosen, { key: handle.key, animal: handle.id, corner: null }).seen.add(handle.id);
      preview(alter(at));
      drawLoupe(handle.key && target(at));
    },
    end: (at) => change(alter(at)),
  };
}

function dropGesture() {
  gesture = null;
  drawLoupe(null);
  preview(null);
}

stage.addEventListener("pointerdown", (event) => {
  if (!hasPicture() || event.button > 1) return;
  stage.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, positionOf(event));
  if (pointers.size > 1) dropGesture();
  else gesture = Object.assign(gestureAt(positionOf(event), event), { start: positionOf(event) });
});

stage.addEventListener("pointermove", (event) => {
  const at = positionOf(event), from = pointers.get(event.pointerId);
  if (!from) return stage.classList.toggle("over-handle", hasPicture() && Boolean(handleAt(at, event)));
  if (gesture && !gesture.moved && distance(at, gesture.start) < CLICK) return;
  pointers.set(event.pointerId, at);
  const [, pivot] = [...pointers].find(([id]) => id !== event.pointerId) ?? [];
  if (pivot) {
    zoom(distance(at, pivot) / (distance(from, pivot) || 1), [0, 1].map((axis) => (from[axis] + pivot[axis]) / 2));
    pan((at[0] - from[0]) / 2, (at[1] - from[1]) / 2);
  } else if (gesture) {
    gesture.moved = true;
    gesture.move(at, from);
  }
});

for (const type of ["pointerup", "pointercancel"]) {
  stage.addEventListener(type, (event) => {
    if (!pointers.delete(event.pointerId)) return;
    const ended = type === "pointerup" && gesture;
    dropGesture();
    if (ended?.moved) ended.end?.(positionOf(event));
    else if (ended) ended.click?.();
  });
}

stage.addEventListener("dblclick", (event) => {
  const at = positionOf(event);
  if (hasAnimal() && !isPlacing() && !handleAt(at, event)) change(movingPoint(toPicture(at)));
});

stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 5 : 1); // a trackpad's pinch sets ctrlKey
  if (hasPicture()) zoom(Math.exp(-Math.min(Math.max(pixels, -150), 150) / 400), positionOf(event));
}, { passive: false });

new ResizeObserver(() => {
  if (store.picture && stage.clientWidth && view.framed) frame(view.framed === "animal" ? animal()?.box : null);
}).observe(stage);
