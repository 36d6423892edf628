// Everything that came from a user goes into the page as text, never as markup.
const $ = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};

async function ask(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("the server did not answer; it may have stopped, or the upload is too large");
  });
  const answer = await response.json();
  if (answer.error) throw new Error(answer.error);
  return answer;
}

function say(form, text, isError = false) {
  Object.assign($(".status span", form), { textContent: text, className: isError ? "error" : "" });
}

/** Start a job and follow it. Gives its address and its result, or nothing if it failed. */
async function run(form, task, body) {
  const busy = (state) => {
    $("progress", form).hidden = !state;
    for (const button of all("button", form)) button.disabled = state;
  };
  busy(true);
  say(form, "Uploading");
  try {
    const job = `jobs/${(await ask(`start/${task}`, { method: "POST", body })).job}`;
    for (;;) {
      const { activity, result } = await ask(job);
      if (result) return { job, ...result };
      say(form, activity);
      await new Promise((resolve) => setTimeout(resolve, 80));
    }
  } catch (error) {
    say(form, error.message, true);
  } finally {
    busy(false);
  }
}

for (const tab of all("[role=tab]")) {
  tab.onclick = () => {
    for (const other of all("[role=tab]")) {
      other.ariaSelected = other === tab;
      $(`#${other.getAttribute("aria-controls")}`).hidden = other !== tab;
    }
  };
}

for (const zone of all(".drop")) {
  zone.ondragover = (event) => {
    event.preventDefault();
    zone.classList.add("over");
  };
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    $("input", zone).files = event.dataTransfer.files;
  };
}

for (const button of all("[data-pictures]")) {
  button.onclick = async () => {
    for (const input of all("[type=file]", button.form)) {
      const name = button.dataset[input.name];
      const chosen = new DataTransfer();
      if (name) chosen.items.add(new File([await (await fetch(`examples/${name}`)).blob()], name));
      input.files = chosen.files;
    }
    button.form.requestSubmit();
  };
}

// The first tab.

const restoreForm = $("#restore form");
const overlay = $("#scene svg");
let shown; // The job on show, and the form that started it.
let faces = [];
let chosen;

const facesOf = (answer) => answer.faces.map((face, number) => ({ ...face, job: answer.job, number }));
const address = (face, ending) => `${face.job}/${face.number}-${ending}.png`;

function outline(points) {
  const polygon = document.createElementNS(overlay.namespaceURI, "polygon");
  polygon.setAttribute("points", points.join(" "));
  return polygon;
}

restoreForm.onreset = () => {
  $("#result").hidden = $("#overview").hidden = true;
  say(restoreForm, "");
};

restoreForm.onsubmit = async (event) => {
  event.preventDefault();
  restoreForm.onreset();
  const body = new FormData(restoreForm);
  const answer = await run(restoreForm, "restore", body);
  if (!answer) return;
  shown = { ...answer, body };
  faces = facesOf(answer);
  say(restoreForm, `${answer.name}: ${answer.message}`);
  overlay.setAttribute("viewBox", `0 0 ${answer.size.join(" ")}`);
  $("#overview").hidden = false;
  $("#mark").hidden = !answer.markable;
  showScene();
  choose(faces[0]);
};

function showScene() {
  $("#scene img").src = `${shown.job}/${$("#raw").checked ? "input" : "scene"}.png`;
}

function choose(face) {
  chosen = face;
  $("#result").hidden = !face;
  $("#faces").hidden = faces.length < 2;
  $("#faces").replaceChildren(
    ...faces.map((one, index) => {
      const picture = make("img", { loading: "lazy", src: address(one, one.stages.at(-1)), alt: `Face ${index + 1}` });
      return make("button", { ariaPressed: one === face, onclick: () => choose(one) }, picture);
    }),
  );
  overlay.replaceChildren(
    ...faces.map((one) => {
      const polygon = Object.assign(outline(one.square), { onclick: () => choose(one) });
      polygon.classList.toggle("chosen", one === face);
      return polygon;
    }),
  );
  if (!face) return;
  for (const layer of all("[data-stage]")) {
    layer.hidden = !face.stages.includes(layer.dataset.stage);
    if (!layer.hidden) layer.src = address(face, layer.dataset.stage);
  }
  $("#before").src = address(face, "measured");
  $("#detail").max = face.stages.length - 1;
  $("#detail").value = $("#detail").max;
  $("#levels").replaceChildren(...face.stages.map((stage) => make("span", { textContent: stage })));
  Object.assign($("#figures"), { textContent: face.lines.join(" "), className: face.reliable ? "" : "error" });
  Object.assign($("#save-record"), { href: `${face.job}/record.json`, download: `${shown.name}.json` });
  Object.assign($("#save-all"), { href: `${face.job}/all.zip`, download: `${shown.name}.zip` });
  draw();
}

/** The stages lie on top of each other, so the sliders never need the server. */
function draw() {
  const position = Number($("#detail").value);
  all("[data-stage]").forEach((layer, level) => (layer.style.opacity = Math.min(Math.max(position - level + 1, 0), 1)));
  $("#before").style.clipPath = `inset(0 ${100 - $("#compare").value}% 0 0)`;
  $("#map").hidden = !$("#glow").checked;
  if (!$("#map").hidden && $("#map").getAttribute("src") !== address(chosen, "map")) $("#map").src = address(chosen, "map");
  const download = `${shown.name}.face${faces.indexOf(chosen) + 1}.png`;
  Object.assign($("#save-face"), { href: address(chosen, `at-${position}`), download });
}

$("#detail").oninput = $("#compare").oninput = $("#glow").onchange = draw;
$("#raw").onchange = showScene;

function setMarking(state) {
  $("#mark").ariaPressed = state;
  $("#scene").classList.toggle("marking", state);
  if (state) say(restoreForm, "Drag a box around the face.");
}

$("#mark").onclick = () => setMarking($("#mark").ariaPressed !== "true");

overlay.onpointerdown = (down) => {
  if ($("#mark").ariaPressed !== "true") return;
  const place = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(overlay.getScreenCTM().inverse());
  const start = place(down);
  const box = overlay.appendChild(outline([]));
  overlay.setPointerCapture(down.pointerId);
  overlay.onpointermove = (event) => {
    const { x, y } = place(event);
    box.setAttribute("points", [start.x, start.y, x, start.y, x, y, start.x, y].join(" "));
  };
  overlay.onpointerup = async (event) => {
    const { x, y } = place(event);
    overlay.onpointermove = overlay.onpointerup = null;
    setMarking(false);
    shown.body.set("box", [Math.min(x, start.x), Math.min(y, start.y), Math.abs(x - start.x), Math.abs(y - start.y)]);
    const answer = await run(restoreForm, "restore", shown.body);
    if (answer) say(restoreForm, `In the box: ${answer.message}`);
    const added = answer ? facesOf(answer) : [];
    faces.push(...added);
    choose(added[0] ?? chosen);
  };
};

// The second tab.

const simulateForm = $("#simulate form");
const { kind, mask, light, ipd } = Object.fromEntries(all("[name]", simulateForm).map((field) => [field.name, field]));

simulateForm.oninput = (event) => {
  if (event?.target === kind) ipd.value = kind.value === "lensless" ? 48 : 11;
  mask.disabled = kind.value !== "lensless";
  $("#light").value = Number((10 ** light.value).toPrecision(1)).toLocaleString("en");
  $("#ipd").value = ipd.value;
};
simulateForm.oninput();

simulateForm.onsubmit = async (event) => {
  event.preventDefault();
  const answer = await run(simulateForm, "simulate", new FormData(simulateForm));
  if (answer) say(simulateForm, "");
  $("#panels").replaceChildren(
    ...(answer?.panels ?? []).map(({ title, file, caption }) => {
      const src = `${answer.job}/${file}`;
      const picture = make("a", { href: src, target: "_blank" }, make("img", { src, alt: title }));
      return make("figure", {}, picture, make("figcaption", {}, make("b", { textContent: title }), caption));
    }),
  );
};
