// The browser's half of the link with bridge.py. It keeps the state, and asks for each view that is out of date.

const STORED = "eeg2video-state";
const POLL_MILLISECONDS = 1500;
const NUDGE_MILLISECONDS = 2000;
const REST_MILLISECONDS = 400;
const lanes = {}; // for each: its `trigger`, the request that is out, and the actions that wait
const drawnFor = {}; // for each view, the values of the fields that it was last drawn for
const lastHtml = { ...SETUP.drawn };
let started = false;
let restTimer = null;
let requests = 0;

// Storage may be blocked. The state and the key to the visitor's files then last as long as the page.
function stored(storage, key, value) {
  try {
    if (value !== undefined) window[storage].setItem(key, value);
    return window[storage].getItem(key);
  } catch {
    return value;
  }
}

function restoredState() {
  const fresh = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0"));
  const token = stored("localStorage", "eeg2video-token") ?? stored("localStorage", "eeg2video-token", fresh.join(""));
  const earlier = Object.entries(JSON.parse(stored("sessionStorage", STORED) ?? "{}"));
  return { ...SETUP.defaults, ...Object.fromEntries(earlier.filter(([name]) => name in SETUP.defaults)), token };
}

const state = restoredState();

// The first screen goes first. The details take seconds, so they wait until the controls have come to rest.
function set(changes) {
  if (Object.keys(changes).length) {
    clearTimeout(restTimer);
    restTimer = setTimeout(() => {
      restTimer = null;
      refresh();
    }, REST_MILLISECONDS);
  }
  Object.assign(state, changes);
  stored("sessionStorage", STORED, JSON.stringify({ ...state, token: "", secrets: {} }));
  showState();
  refresh();
}

const signature = (view) => JSON.stringify(SETUP.routes[view].reads.map((name) => state[name]));
const isShown = (view) => view.closest(".app-part").checkVisibility() && !view.closest("details:not([open])");
const isView = (name) => Boolean(SETUP.routes[name]?.reads);

function send(name, parameters = [], button = null) {
  const lane = lanes[SETUP.routes[name].lane];
  const signatures = Object.fromEntries(Object.keys(SETUP.routes).filter(isView).map((view) => [view, signature(view)]));
  const pieces = Object.fromEntries([...document.querySelectorAll(`#${name} [data-piece]`)].map((each) => [each.dataset.piece, each]));
  lane.out = { id: ++requests, name, signatures, pieces, button, time: Date.now() };
  lane.trigger("submit", { request: JSON.stringify({ id: requests, name, state, held: Object.keys(pieces), arguments: parameters }) });
}

function act(name, parameters = [], button = null) {
  button?.setAttribute("aria-busy", "true");
  showMessage("");
  lanes[SETUP.routes[name].lane].waiting.push([name, parameters, button]);
  refresh();
}

// One request is out on each lane. It always carries the latest state, so of many quick clicks none is lost.
function refresh() {
  if (!started) return;
  for (const lane of Object.values(lanes)) if (!lane.out && lane.waiting.length) send(...lane.waiting.shift());
  const views = [...document.querySelectorAll("[data-view]")];
  for (const view of views) view.setAttribute("aria-busy", drawnFor[view.id] !== signature(view.id));
  const due = views.filter((view) => isShown(view) && (view.ariaBusy === "true" || view.dataset.again));
  const onScreenLane = (view) => SETUP.routes[view.id].lane === "screen";
  for (const view of [...due.filter(onScreenLane), ...due]) {
    const { lane } = SETUP.routes[view.id];
    if (lanes.screen.out || lanes[lane].out || (lane === "details" && restTimer)) continue;
    delete view.dataset.again;
    send(view.id);
  }
}

// The server leaves out the `pieces` that the view held when it was asked for.
function fill(id, html, pieces) {
  const element = document.getElementById(id);
  if (lastHtml[id] === html) return;
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  element.innerHTML = lastHtml[id] = html;
  for (const gap of element.querySelectorAll("[data-piece]:empty")) gap.replaceWith(pieces[gap.dataset.piece]);
  const twin = (each) => ["name", "data-set", "data-action"].every((key) => each.getAttribute(key) === focused.getAttribute(key));
  if (focused) [...element.querySelectorAll(focused.tagName)].find(twin)?.focus({ preventScroll: true });
  if (element.querySelector("[data-figure]")) withPlotly(() => drawCharts(element));
}

function finish(lane, reply) {
  const { name, signatures, pieces, button } = lane.out;
  lane.out = null;
  button?.removeAttribute("aria-busy");
  showProgress(null);
  for (const [id, html] of Object.entries(reply.html ?? {})) {
    fill(id, html, pieces);
    if (isView(id)) drawnFor[id] = signatures[id];
  }
  if (reply.again) {
    setTimeout(() => {
      document.getElementById(name).dataset.again = "true";
      refresh();
    }, POLL_MILLISECONDS);
  }
  if (reply.error || reply.message) showMessage(reply.error || reply.message, Boolean(reply.error));
  if (reply.download) Object.assign(document.createElement("a"), { href: reply.download, download: "" }).click();
  const isOvertaken = isView(name) && signatures[name] !== signature(name);
  set(isOvertaken ? {} : reply.state ?? {});
}

window.eeg2video = {
  connect(name, trigger, watch, props) {
    const lane = (lanes[name] = { trigger, out: null, waiting: [] });
    showState();
    watch("value", () => {
      const { id, progress, reply } = JSON.parse(props.value || "{}");
      if (!lane.out || id !== lane.out.id) return;
      if (reply) finish(lane, reply);
      else showProgress(progress);
    });
  },
  keepStreamOpen(trigger) {
    const isLate = (lane) => lane.out && Date.now() - lane.out.time > NUDGE_MILLISECONDS;
    setInterval(() => Object.values(lanes).some(isLate) && trigger("submit"), NUDGE_MILLISECONDS);
  },
  failed(name) {
    const lane = lanes[name];
    if (!lane.out) return;
    if (isView(lane.out.name)) drawnFor[lane.out.name] = lane.out.signatures[lane.out.name];
    finish(lane, { error: "The server did not answer. Reload the page: your choices and files are kept." });
  },
  uploaded(action, files) {
    act(action, [[files].flat().map((file) => file.path)]);
    return null;
  },
  start() {
    const isReady = Object.values(SETUP.routes).every(({ lane }) => lanes[lane]) && document.getElementById("owned");
    if (!isReady) return void setTimeout(eeg2video.start, 20);
    started = true;
    const query = new URLSearchParams(location.search);
    if (SETUP.linked.some((name) => query.has(name))) {
      act("open_link", [location.search]);
      for (const name of SETUP.linked) query.delete(name); // or a reload would undo what is changed from here on
      history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
    }
    set({});
  },
};
