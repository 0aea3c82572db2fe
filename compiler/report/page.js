"use strict";
// The data holds the user's names and source, so it only ever reaches the page as text nodes.

const byId = (id) => document.getElementById(id);
const { items, groups, inputs, outputs, explanation } = JSON.parse(byId("data").textContent);
const STAGE_NAMES = { loops: "Loop IR", llvm: "LLVM", asm: "Assembly", cuda: "CUDA" };
const NODE_MARK = /(?:#|;|\/\/) %(\d+)$/;
const state = { chosen: null, stage: "loops", shown: null, own: [], next: 0, matches: [], zoom: 1 };

const shapes = [];
for (const shape of document.querySelectorAll(".node")) shapes[shape.dataset.item] = shape;
const edges = items.map(() => []);
for (const edge of document.querySelectorAll("path[data-from]")) {
  edges[edge.dataset.from].push(edge);
  edges[edge.dataset.to].push(edge);
}
const users = items.map(() => new Set());
items.forEach((item, position) => item.operands.forEach((operand) => users[operand].add(position)));
const kernels = groups.filter((group) => group.loops > 0);
const sourceLines = new Map();
items.forEach(({ file, line, source }, position) => {
  if (!file) return;
  const key = `${file}:${line}`;
  if (!sourceLines.has(key)) sourceLines.set(key, { file, line, source, positions: [] });
  sourceLines.get(key).positions.push(position);
});
// Kernels of one line that share their code also share a timing.
const timings = new Map(kernels.filter((group) => group.calls).map((group) => [group.timing, group.seconds]));
const totalSeconds = [...timings.values()].reduce((sum, seconds) => sum + seconds, 0);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const code = (text) => make("code", {}, text);
const placeOf = ({ file, line }) => `${file.split("/").at(-1)}:${line}`;
const nameOf = (item) => `%${item.id} ${item.label}`;
const link = (text, onclick) => make("button", { className: "link", onclick }, text);
const links = (positions) => [...new Set(positions)].map((each) => link(nameOf(items[each]), () => choose(each)));

function setClass(name, elements) {
  for (const element of document.querySelectorAll(`.${name}`)) element.classList.remove(name);
  for (const element of elements) element.classList.add(name);
}

function showDetails(title, rows) {
  const list = make("dl");
  for (const [name, ...parts] of rows) {
    if (parts[0]) list.append(make("dt", {}, name), make("dd", {}, ...parts));
  }
  byId("details").replaceChildren(make("h2", {}, title), list);
}

function timingOf(group) {
  if (!group.calls) return "";
  const milliseconds = Number(((group.seconds / group.calls) * 1e3).toPrecision(3));
  const share = ((100 * group.seconds) / totalSeconds).toFixed(0);
  const bandwidth = (group.bytes / group.seconds / 1e9).toFixed(1);
  const sharers = kernels.filter((each) => each.timing === group.timing).length;
  const lead = sharers > 1 ? `together with ${plural(sharers - 1, "other")} of the same code: ` : "";
  return `${lead}${milliseconds} ms a call, ${plural(group.calls, "call")}, ${bandwidth} GB/s, ${share}% of all kernels' time`;
}

function kernelEntry(group) {
  const drawn = document.querySelector(`.group[data-group="${groups.indexOf(group)}"]`);
  const entry = make("div", {}, link(group.title, () => drawn.scrollIntoView()), plural(group.loops, "loop"));
  if (!group.calls) return entry;
  const bar = make("div", { className: "bar" });
  Object.assign(bar.style, { background: group.colour, width: `${(100 * group.seconds) / totalSeconds}%` });
  entry.append(make("div", {}, timingOf(group)), bar);
  return entry;
}

// One element for each run of lines that are steps of one node.
function showText(text) {
  if (state.shown === text) return;
  state.shown = text;
  const runs = [];
  for (const line of text.trimEnd().split("\n")) {
    const id = NODE_MARK.exec(line)?.[1];
    if (runs.length > 0 && runs.at(-1).id === id) runs.at(-1).lines.push(line);
    else runs.push({ id, lines: [line] });
  }
  const fragment = document.createDocumentFragment();
  for (const { id, lines } of runs) {
    const run = fragment.appendChild(make("div", {}, lines.join("\n") + "\n"));
    if (id !== undefined) Object.assign(run.dataset, { id, lines: lines.length });
  }
  byId("code").replaceChildren(fragment);
  byId("code").scrollTo(0, 0);
}

function showTabs(names, chosen, onchoose) {
  const tabs = Object.entries(names).map(([stage, name]) =>
    make("button", { role: "tab", ariaSelected: String(stage === chosen), onclick: () => onchoose(stage) }, name),
  );
  byId("tabs").replaceChildren(...tabs);
}

function scrollToNextRun() {
  const pane = byId("code");
  const middle = (run) => run.getBoundingClientRect().top - pane.getBoundingClientRect().top - pane.clientHeight / 3;
  pane.scrollBy(0, middle(state.own[state.next]));
  const unseen = state.own.findIndex((run, i) => i > state.next && middle(run) > pane.clientHeight / 2);
  state.next = Math.max(unseen, 0);
}

// An argument's code is where a kernel loads it.
function groupWithCode(position) {
  const candidates = [position, ...users[position]].flatMap((each) => items[each].groups);
  return candidates.find((group) => groups[group].code.some(({ text }) => text));
}

function showCode({ scrolls }) {
  const item = items[state.chosen];
  const isArgument = groups[item.groups[0]].role === "argument";
  const stages = groups[isArgument ? groupWithCode(state.chosen) : item.groups[0]]?.code.filter(({ text }) => text) ?? [];
  byId("code").hidden = byId("tabs").parentElement.hidden = stages.length === 0;
  if (stages.length === 0) return;
  const { stage, text } = stages.find((each) => each.stage === state.stage) ?? stages.at(-1);
  showTabs(Object.fromEntries(stages.map((each) => [each.stage, STAGE_NAMES[each.stage]])), stage, (chosen) => {
    state.stage = chosen;
    showCode({ scrolls: true });
  });
  showText(text);
  const runsOf = (id) => [...byId("code").querySelectorAll(`[data-id="${id}"]`)];
  const own = runsOf(item.id);
  const lines = own.reduce((sum, run) => sum + Number(run.dataset.lines), 0);
  Object.assign(state, { own: own.length > 0 ? own : runsOf(item.root), next: 0 });
  byId("lines").textContent = lines > 0 ? plural(lines, "line") : "No instructions of its own";
  byId("next").hidden = state.own.length < 2;
  setClass("own", own);
  if (scrolls && state.own.length > 0) scrollToNextRun();
}

function choose(position, { scrollsCode = true } = {}) {
  const item = items[position];
  state.chosen = position;
  setClass("chosen", [shapes[position]]);
  setClass("near", [...edges[position], ...[...item.operands, ...users[position]].map((each) => shapes[each])]);
  const box = shapes[position].getBoundingClientRect();
  const view = byId("picture").getBoundingClientRect();
  const isSeen = box.top >= view.top && box.bottom <= view.bottom && box.left >= view.left && box.right <= view.right;
  if (!isSeen) shapes[position].scrollIntoView({ block: "center", inline: "nearest" });
  const own = item.groups.map((group) => groups[group]).filter((group) => group.loops > 0);
  const place = item.file && make("span", { title: item.file }, `${placeOf(item)} · ${item.call}`);
  showDetails(nameOf(item), [
    ["Type", code(item.type)],
    ["IR", code(item.text)],
    ["Your line", place, item.source ? make("code", { className: "source" }, item.source) : ""],
    ["Placed", item.reason],
    ["Kernel", ...own.map((group) => make("div", {}, group.title))],
    ["Time", ...own.filter((group) => group.calls).map((group) => make("div", {}, `The kernel: ${timingOf(group)}`))],
    ["Value", item.storage || (own.length > 0 && "fused: computed where it is used, and never stored")],
    ["Result", item.outputs.map(({ name }) => name).join(", ")],
    ["Reads", ...links(item.operands)],
    ["Read by", ...links(users[position])],
  ]);
  showCode({ scrolls: scrollsCode });
}

function showSource() {
  const lines = [...sourceLines.values()].sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line);
  const row = (line) => {
    const onclick = () => {
      showMatches(line.positions);
      choose(line.positions[0]);
    };
    return make("div", { className: "line", onclick }, make("small", {}, `${placeOf(line)} · ${plural(line.positions.length, "node")}`), line.source);
  };
  state.shown = null;
  byId("code").replaceChildren(...lines.map(row));
}

function showOverviewTab(tab) {
  showTabs({ ...(sourceLines.size > 0 && { source: "Your lines" }), explanation: "Explanation" }, tab, showOverviewTab);
  if (tab === "source") showSource();
  else showText(explanation);
}

function showOverview() {
  state.chosen = null;
  for (const name of ["chosen", "near"]) setClass(name, []);
  search();
  const ports = (list) => list.map(({ name, type }) => make("div", {}, code(`${name}: ${type}`)));
  showDetails("Choose a node to see its code", [
    ["Arguments", ...ports(inputs)],
    ["Results", ...ports(outputs)],
    ["Kernels", ...kernels.map(kernelEntry)],
    ["Key", "Each loop is run for the nodes with a dark outline, and the pale ones are fused into it. A thick outline marks a result."],
  ]);
  byId("code").hidden = byId("tabs").parentElement.hidden = false;
  showOverviewTab(sourceLines.size > 0 ? "source" : "explanation");
  byId("lines").textContent = "";
  byId("next").hidden = true;
}

function showMatches(positions) {
  state.matches = positions;
  setClass("match", positions.map((position) => shapes[position]));
}

function search() {
  const wanted = byId("search").value.trim().toLowerCase();
  const isMatch = (item) =>
    /^%\d+$/.test(wanted)
      ? `%${item.id}` === wanted
      : [item.label, item.call, item.source].some((text) => text?.toLowerCase().includes(wanted));
  showMatches(wanted ? [...items.keys()].filter((position) => isMatch(items[position])) : []);
  byId("matches").textContent = wanted && `${plural(state.matches.length, "node")}${state.matches.length > 0 ? ", Enter for the next" : ""}`;
}

function zoom(factor) {
  const picture = byId("picture");
  const share = (picture.scrollTop + picture.clientHeight / 2) / picture.scrollHeight;
  state.zoom = Math.min(Math.max(state.zoom * factor, 0.1), 3);
  picture.style.setProperty("--zoom", state.zoom);
  picture.scrollTop = share * picture.scrollHeight - picture.clientHeight / 2;
}

byId("picture").onclick = ({ target }) => {
  const shape = target.closest(".node");
  if (shape) choose(Number(shape.dataset.item));
};
byId("picture").onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!step || items.length === 0) return;
  event.preventDefault();
  choose(((state.chosen ?? -1) + step + items.length) % items.length);
};
// Numbers repeat between the programs of a stream, so the nearest item with that number is meant.
byId("code").onclick = ({ target }) => {
  if (state.chosen === null || target.dataset.id === undefined || !getSelection().isCollapsed) return;
  const group = groupWithCode(state.chosen);
  const named = [...items.keys()].filter((position) => String(items[position].id) === target.dataset.id);
  const position = named.find((each) => items[each].groups.includes(group)) ?? named.findLast((each) => each <= state.chosen);
  if (position !== undefined) choose(position, { scrollsCode: items[position].groups[0] !== group });
};
byId("search").oninput = search;
byId("search").onkeydown = ({ key }) => {
  if (key === "Enter" && state.matches.length > 0) choose(state.matches.find((each) => each > (state.chosen ?? -1)) ?? state.matches[0]);
};
byId("next").onclick = scrollToNextRun;
byId("smaller").onclick = () => zoom(1 / 1.4);
byId("larger").onclick = () => zoom(1.4);
byId("overview").onclick = showOverview;

const transfers = items.filter((item) => groups[item.groups[0]].role === "transfer");
byId("summary").textContent = [plural(items.length, "node"), plural(kernels.length, "kernel"), plural(transfers.length, "transfer")].join(" · ");
for (const [role, colour] of new Map(groups.map((group) => [group.role, group.colour]))) {
  const swatch = make("i", { className: "swatch" });
  swatch.style.background = colour;
  byId("legend").append(make("span", {}, swatch, role));
}
showOverview();
