// Clicks, keys and dropped files find their actions here.

root.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  if (event.detail && button.closest("#editor")) stage.focus({ preventScroll: true }); // so that Enter accepts
  if (button.dataset.download) download(button);
  else if (button.dataset.action) act(button.dataset.action, event);
});

document.addEventListener("keydown", (event) => {
  const [target] = event.composedPath();
  const isOwn = target.matches?.("input, select, textarea") || (target.matches?.("button, a") && ["Enter", " "].includes(event.key));
  if (!element.offsetParent || !store.picture || $("dialog[open]") || isOwn || gesture) return;
  const name = actionFor(event);
  if (name || event.key === " ") event.preventDefault();
  if (event.key === " ") stage.classList.add("bare");
  else if (name && !(event.repeat && ["accept", "delete"].includes(name))) act(name, event);
});

document.addEventListener("keyup", () => stage.classList.remove("bare"));
document.addEventListener("visibilitychange", syncSoon);

$("#files").addEventListener("change", ({ target }) => {
  addFiles([...target.files]);
  target.value = "";
});
root.addEventListener("dragover", (event) => event.preventDefault());
root.addEventListener("drop", (event) => {
  event.preventDefault();
  addFiles([...event.dataTransfer.files]);
});

drawKeys();
syncForever();
