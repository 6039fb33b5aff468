// Shows, filters and sorts the report's workloads. Text from the cluster only ever becomes text nodes.

/**
 * These mirror the structs in src/report/page.rs.
 * @typedef {{heights: number[], end: string, request: number | null, target: number | null}} Plot
 * @typedef {{title: string, request: string, target: string, usage: string, plot: Plot | null}} Chart
 * @typedef {{name: string, state: string, tone: string, message: string, history: string | null,
 *   charts: Chart[], yaml: string | null, caveats: string[]}} Container
 * @typedef {{cpu: string, memory: string, money: string | null, order: [number, number, number]}} Gain
 * @typedef {{namespace: string, name: string, target: string, mode: string, pods: number, gain: Gain,
 *   risks: string[], containers: Container[]}} Workload
 */

const PAGE = 50;
/** With no more matches than this, each starts open. */
const FEW = 3;

/** @type {Record<string, (a: Workload, b: Workload) => number>} */
const ORDERS = {
  saving: (a, b) => b.gain.order[0] - a.gain.order[0],
  cpu: (a, b) => b.gain.order[1] - a.gain.order[1],
  memory: (a, b) => b.gain.order[2] - a.gain.order[2],
  growth: (a, b) => a.gain.order[0] - b.gain.order[0],
  name: (a, b) => a.name.localeCompare(b.name),
};

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
function find(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page lacks #${id}`);
  return found;
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string | null)} children
 * @returns {HTMLElement}
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter((child) => child !== null));
  return made;
}

/**
 * @param {Plot} plot
 * @returns {HTMLElement[]}
 */
function histogram(plot) {
  const area = element("div", "plot");
  for (const height of plot.heights) {
    const bar = area.appendChild(element("i", ""));
    bar.style.height = `${height}%`;
  }
  for (const name of /** @type {const} */ (["request", "target"])) {
    if (plot[name] === null) continue;
    const mark = area.appendChild(element("span", `mark ${name}`));
    mark.style.left = `${plot[name]}%`;
  }
  return [area, element("div", "axis", element("span", "", "0"), element("span", "", plot.end))];
}

/**
 * @param {Chart} chart
 * @returns {HTMLElement}
 */
function figure(chart) {
  const use = chart.usage === "-" ? null : `using ${chart.usage} now`;
  const caption = element("figcaption", "axis", element("b", "", chart.title), use);
  const legend = element(
    "div",
    "legend",
    element("span", "key request", `request ${chart.request}`),
    element("span", "key target", `target ${chart.target}`),
  );
  const drawing = chart.plot ? histogram(chart.plot) : [element("div", "plot empty", "No checkpoint to draw")];
  return element("figure", "", caption, legend, ...drawing);
}

/**
 * @param {string} yaml
 * @returns {HTMLElement}
 */
function snippet(yaml) {
  const text = element("pre", "", yaml);
  const copy = element("button", "", "Copy");
  copy.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(`${yaml}\n`);
      copy.textContent = "Copied";
    } catch {
      // A page served over plain HTTP has no clipboard.
      getSelection()?.selectAllChildren(text);
      copy.textContent = "Selected";
    }
  });
  return element("div", "snippet", text, copy);
}

/**
 * @param {Container} container
 * @returns {HTMLElement}
 */
function containerView({ name, history, message, charts, yaml, caveats }) {
  const length = history === null ? null : element("small", "", ` ${history} of history`);
  const header = element("header", "", element("h3", "", name, length), element("p", "muted", message));
  const notes = caveats.map((caveat) => element("p", "muted", caveat));
  const figures = name === "" ? [] : charts.map(figure);
  return element("div", "container", header, ...figures, yaml === null ? null : snippet(yaml), ...notes);
}

/**
 * @param {Workload} workload
 * @param {boolean} open
 * @returns {HTMLElement}
 */
function workloadView({ namespace, name, target, mode, pods, gain, risks, containers }, open) {
  const about = `${namespace} · ${target} · ${mode} · ${pods}\u00a0${pods === 1 ? "pod" : "pods"}`;
  const tones = new Map(containers.map(({ state, tone }) => [state, tone]));
  if (risks.length > 0) tones.set("At risk", "warning");
  const pills = [...tones].flatMap(([state, tone]) => [element("span", `pill ${tone}`, state), " "]);
  const figures = [gain.cpu, gain.memory, gain.money].map((text, index) =>
    text === null ? null : element("span", (gain.order[(index + 1) % 3] ?? 0) > 0 ? "good" : "", text),
  );
  const summary = element(
    "summary",
    "row",
    element("span", "name", element("b", "", name), element("small", "", about)),
    element("span", "aside", ...pills),
    element("span", "figures", ...figures),
  );
  const details = element("details", "", summary);
  const fill = () => {
    const warnings = risks.length === 0 ? [] : [element("div", "container", element("p", "warning", risks.join(". ")))];
    details.append(...warnings, ...containers.map(containerView));
  };
  details.toggleAttribute("open", open);
  if (open) fill();
  else details.addEventListener("toggle", fill, { once: true });
  return details;
}

/** @type {Workload[]} */
const workloads = JSON.parse(find("data", HTMLScriptElement).text);
const filter = find("filter", HTMLInputElement);
const namespaces = find("namespace", HTMLSelectElement);
const order = find("order", HTMLSelectElement);
const risky = find("risky", HTMLInputElement);
const list = find("list", HTMLElement);
const more = find("more", HTMLButtonElement);

/** @type {Workload[]} */
let matching = [];

/** @returns {void} */
function showMore() {
  const next = matching.slice(list.childElementCount, list.childElementCount + PAGE);
  list.append(...next.map((workload) => workloadView(workload, matching.length <= FEW)));
  more.hidden = list.childElementCount >= matching.length;
}

/** @returns {void} */
function refresh() {
  const words = filter.value.toLowerCase().split(/\s+/);
  matching = workloads.filter(({ namespace, name, target, mode, risks, containers }) => {
    const text = [namespace, name, target, mode, ...containers.flatMap((each) => [each.name, each.state])];
    const haystack = text.join(" ").toLowerCase();
    const isChosen = ["", namespace].includes(namespaces.value) && (!risky.checked || risks.length > 0);
    return isChosen && words.every((word) => haystack.includes(word));
  });
  matching.sort(ORDERS[order.value]);
  find("count", HTMLElement).textContent = `${matching.length} of ${workloads.length}`;
  list.replaceChildren();
  showMore();
}

for (const name of new Set(workloads.map((workload) => workload.namespace))) namespaces.add(new Option(name));
filter.addEventListener("input", refresh);
for (const control of [namespaces, order, risky]) control.addEventListener("change", refresh);
more.addEventListener("click", showMore);
for (const link of document.querySelectorAll("[data-namespace], [data-risky]")) {
  link.addEventListener("click", () => {
    namespaces.value = link.getAttribute("data-namespace") ?? "";
    filter.value = link.getAttribute("data-name") ?? "";
    risky.checked = link.hasAttribute("data-risky");
    refresh();
    find("workloads", HTMLElement).scrollIntoView();
  });
}
refresh();
