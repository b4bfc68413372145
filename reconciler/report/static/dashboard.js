// Pages work as plain links and forms. This swaps in the answer without a reload, which keeps
// the focus and the scroll position, and keeps an open page up to date.

const TYPING_PAUSE = 250;
const WHILE_RUNNING = 1500;
const WHILE_IDLE = 30000;
const LONGEST_UNCHANGED = 300000; // "3 minutes ago" grows stale even if nothing happens.

const main = document.querySelector("main");
let latest = 0; // An answer to an older request is dropped.
let shown = location.search;
let shownAt = Date.now();
let typing, watching;

async function visit(url, { body, record = "pushState" } = {}) {
  const mine = ++latest;
  clearTimeout(watching);
  main.ariaBusy = record ? "true" : null;
  const answer = await ask(url, body && { method: "POST", body });
  if (mine !== latest) return;
  main.ariaBusy = null;
  if (answer) {
    const elsewhere = new URL(answer.url).pathname !== location.pathname;
    if (answer.redirected && elsewhere) return location.assign(answer.url);
    const anchor = new URL(url, location).hash;
    if (record && answer.ok) history[record](null, "", answer.url + anchor);
    show(new DOMParser().parseFromString(answer.text, "text/html"));
    if (record && anchor) document.getElementById(anchor.slice(1))?.scrollIntoView();
  }
  watch();
}

async function ask(url, options) {
  let answer = null;
  try {
    const response = await fetch(url, { headers: { Accept: "text/html" }, ...options });
    const { ok, redirected } = response;
    // The daemon is too busy, or a proxy answers because it is down.
    const isUnavailable = response.status === 429 || response.status > 500;
    if (!isUnavailable) answer = { ok, redirected, url: response.url, text: await response.text() };
  } catch {
    // Said on the page, below.
  }
  document.getElementById("offline").hidden = answer !== null;
  return answer;
}

function show(page) {
  const focused = document.activeElement;
  const { scrollY } = window;
  const content = page.querySelector("main") ?? page.body;
  if (main.querySelector("#spec [open]")) content.querySelector("#spec details")?.toggleAttribute("open");
  document.dispatchEvent(new Event("page:leave"));
  main.replaceChildren(...content.childNodes);
  document.dispatchEvent(new Event("page:enter"));
  shown = location.search;
  shownAt = Date.now();

  const successor = focused.id && document.getElementById(focused.id);
  if (successor && focused.type === "search") successor.replaceWith(focused); // more may be typed
  if (!focused.isConnected || focused.type === "search") {
    (focused.isConnected ? focused : successor || main).focus({ preventScroll: true });
  }
  scrollTo({ top: scrollY });
}

function watch() {
  const pause = main.querySelector("[data-busy]") ? WHILE_RUNNING : WHILE_IDLE;
  clearTimeout(watching);
  watching = setTimeout(async () => {
    const before = latest;
    const isStale = !document.hidden && (await hasNews());
    if (before !== latest) return;
    if (isStale) visit(location.href, { record: null });
    else watch();
  }, pause);
}

async function hasNews() {
  const runs = main.querySelector("[data-runs]");
  if (!runs) return main.querySelector("[data-reload]") && !main.querySelector("details[open]");
  if (Date.now() - shownAt > LONGEST_UNCHANGED) return true;
  const answer = await ask(runs.dataset.runs);
  const rows = [...runs.querySelectorAll("[data-run]")];
  const states = Object.fromEntries(rows.map(({ dataset }) => [dataset.run, dataset.state]));
  if (!answer?.ok) return false;
  return answer.redirected || JSON.stringify(JSON.parse(answer.text)) !== JSON.stringify(states);
}

function send(form, record) {
  const fields = [...new FormData(form)];
  if (form.method === "post") {
    visit(form.action, { body: new URLSearchParams(fields), record: "replaceState" });
  } else {
    visit(`?${new URLSearchParams(fields.filter(([, value]) => value))}`, { record });
  }
}

main.addEventListener("submit", (event) => {
  if (event.target.action.endsWith("/login")) return;
  event.preventDefault();
  if (event.target.method === "post") event.submitter?.setAttribute("disabled", "");
  send(event.target);
});

main.addEventListener("input", ({ target }) => {
  if (!target.form?.matches("[data-live]")) return;
  clearTimeout(typing);
  if (target.type !== "search") return send(target.form);
  typing = setTimeout(() => send(target.form, "replaceState"), TYPING_PAUSE);
});

main.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='?']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  visit(link.href);
});

main.addEventListener("chart:choose", ({ detail }) => {
  const form = main.querySelector("form.selectors");
  const fields = Object.entries({ ...Object.fromEntries(new FormData(form)), ...detail });
  visit(`?${new URLSearchParams(fields.filter(([, value]) => value))}#window`);
});

addEventListener("popstate", () => {
  if (location.search !== shown) visit(location.href, { record: null });
});

watch();
