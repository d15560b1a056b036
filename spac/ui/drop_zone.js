// Run by gr.HTML, which supplies element, props and upload. The value is described in uploads.py.
const part = (selector) => element.querySelector(selector);
let drops = 0;

async function take(files) {
  if (!files.length) return;
  const drop = ++drops;
  const entries = [];
  if (props.whole_tab) spac.chosen = [...files];
  element.toggleAttribute("data-uploading", true);
  for (const file of files) {
    const allowed = files.length <= props.most_files && file.size <= props.most_bytes;
    const sent = allowed ? await upload(file).catch(() => null) : null;
    entries.push([file.name, sent?.path ?? null]);
  }
  if (drop !== drops) return;
  element.toggleAttribute("data-uploading", false);
  // The count makes the same files a new value, for when the server had deleted them.
  props.value = JSON.stringify({ files: entries, drop });
}

element.addEventListener("change", (event) => {
  event.stopPropagation();
  take([...event.target.files]);
  event.target.value = "";
});
element.addEventListener("click", (event) => {
  if (!event.target.closest(".clear")) return;
  props.value = "";
  if (props.whole_tab) spac.chosen = [];
});

const target = (props.whole_tab && element.closest("[role=tabpanel]")) || element;
for (const name of ["dragover", "dragleave", "drop"]) {
  target.addEventListener(name, (event) => {
    event.preventDefault();
    part(".drop-zone").classList.toggle("over", name === "dragover");
    if (name === "drop") take([...event.dataTransfer.files]);
  });
}
if (props.whole_tab) {
  document.addEventListener("paste", (event) => target.checkVisibility() && take([...event.clipboardData.files]));
}
