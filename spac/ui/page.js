// The browser's half of answers.py and viewer.py.
(() => {
  const NEAR = 26; // pixels from a keypoint within which it is named
  const answers = new Map();

  class Answer {
    constructor(ids) {
      this.ids = ids;
    }

    want(values, working) {
      this.show({ wanted: JSON.stringify(values), working });
    }

    ask(values) {
      this.want(values, true);
      return [this.wanted, ...values];
    }

    receive(ticket) {
      this.show({ answered: ticket });
    }

    fail() {
      this.show({ working: false });
    }

    show(change) {
      Object.assign(this, change);
      floating("point-name").hidden = true;
      for (const element of this.ids.map((id) => document.getElementById(id)).filter(Boolean)) {
        element.inert = this.wanted !== this.answered;
        element.toggleAttribute("data-working", element.inert && this.working);
      }
    }
  }

  window.spac = {
    chosen: [], // the files on the first screen
    toLabel: [], // those that the editor is to take when it next looks
    answer(ids) {
      if (!answers.has(ids[0])) answers.set(ids[0], new Answer(ids));
      return answers.get(ids[0]);
    },
  };

  function floating(id) {
    return document.getElementById(id) ?? document.body.appendChild(Object.assign(document.createElement("div"), { id }));
  }

  function nameNearestPoint(event) {
    const points = event.target.closest?.(".viewer figure")?.querySelectorAll("[data-name]") ?? [];
    let nearest = { distance: NEAR };
    for (const point of points) {
      const { x, y } = new DOMPoint(0, 0).matrixTransform(point.getScreenCTM());
      const distance = Math.hypot(x - event.clientX, y - event.clientY);
      if (distance < nearest.distance) nearest = { point, x, y, distance };
    }
    document.querySelector(".point.named")?.classList.remove("named");
    const tip = floating("point-name");
    tip.hidden = !nearest.point;
    if (tip.hidden) return;
    nearest.point.classList.add("named");
    tip.textContent = nearest.point.dataset.name;
    const left = Math.min(Math.max(4, nearest.x - tip.offsetWidth / 2), innerWidth - tip.offsetWidth - 4);
    Object.assign(tip.style, { left: `${left + scrollX}px`, top: `${nearest.y - tip.offsetHeight - 14 + scrollY}px` });
  }

  function choosePicture(thumbnail) {
    const viewer = thumbnail.closest(".viewer");
    const figures = viewer.querySelectorAll("figure");
    viewer.querySelectorAll(".thumbnail").forEach((each, index) => {
      each.setAttribute("aria-pressed", each === thumbnail);
      figures[index].hidden = each !== thumbnail;
    });
    viewer.scrollIntoView({ block: "nearest" });
  }

  // A plain link to a file that has been deleted fails in silence.
  async function download(link) {
    const reply = await fetch(link.href).catch(() => null);
    const notice = floating("download-problem");
    notice.hidden = Boolean(reply?.ok);
    if (reply?.ok) {
      const href = URL.createObjectURL(await reply.blob());
      Object.assign(document.createElement("a"), { href, download: link.download }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
    } else {
      notice.role = "alert";
      notice.textContent = reply
        ? `${link.download} has been deleted from the server. Make it again.`
        : "The server does not answer. Start it again, and make the file again.";
      setTimeout(() => (notice.hidden = true), 8000);
    }
  }

  document.addEventListener("pointermove", nameNearestPoint);
  document.addEventListener("pointerdown", nameNearestPoint);
  document.addEventListener("click", (event) => {
    const target = event.target.closest(".thumbnail, #teach button, a[download][href*='/file=']");
    if (target?.matches(".thumbnail")) {
      choosePicture(target);
    } else if (target?.matches("#teach button")) {
      spac.toLabel.push(...spac.chosen.splice(0));
      document.querySelector("[role=tab][data-tab-id=label]").click();
      scrollTo(0, 0);
    } else if (target) {
      event.preventDefault();
      download(target);
    }
  });
})();
