// This fills a page's placements, and logs what is seen and clicked. docs/http.md says how to use it.
// It is served without its comments and spaces, and must then stay under 5,000 bytes.
"use strict";
{
  const api = new URL("v1/", document.currentScript.src);
  // This keeps what stood in each list before it was filled.
  const own = new WeakMap();
  // A scene is one person at one address. A view or a list is logged once in each.
  const done = new Set();
  let scene;
  // This is what the shop said with the visitor's answer.
  let given = {};
  let sending;
  let round = 0;

  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const unique = (values) => [...new Set(values)];
  const ids = (name, root) =>
    unique(all(`[data-ease-${name}]`, root).flatMap((node) => node.getAttribute(`data-ease-${name}`) || []));
  const spots = () => all("[data-ease-placement]");
  const nameOf = (spot) => spot?.dataset.easePlacement;
  const random = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
  const isNew = (key) => !done.has(key) && done.add(key);
  const cookie = () => document.cookie.match(/\bease_visitor=([^;]+)/)?.[1];
  const keep = (id, age) => (document.cookie = `ease_visitor=${id};path=/;samesite=lax;max-age=${age}`);
  // This tells one user's tokens from another's.
  const user = (token) =>
    `:${token ? JSON.parse(atob(token.split(".")[1].replace(/-/g, "+").replace(/_/g, "/"))).sub : ""}`;

  // Another tab or a later page may have logged out or withdrawn, so the latest answer is stored and read each time.
  function who() {
    const visitor = given.agrees && localStorage.ease && (given.visitor || cookie());
    if (visitor) return { visitor, token: localStorage.ease === user(given.token) && given.token };
  }

  const post = (path, body, token) =>
    fetch(api + path, {
      method: "POST",
      body: JSON.stringify(body),
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      // The call outlives its page.
      keepalive: true,
      signal: AbortSignal.timeout(5e3),
    }).catch(() => {});

  function log(path, entry) {
    const first = who();
    const body = { [path]: [{ ...entry, visitor: first?.visitor, id: random() }] };
    async function send(pause) {
      const now = who();
      if (!first || !now) return;
      // The token may have been renewed since the last try.
      const answer = await post(path, body, (user(now.token) === user(first.token) ? now : first).token);
      if (!answer?.ok && answer?.status !== 422 && pause < 1e5) setTimeout(send, pause, pause * 4);
    }
    sending = send(1e3);
  }

  const event = (event, item_id, placement) => log("events", { event, item_id, placement });

  // A value becomes text, or an address that runs no script.
  function copy(template, entry) {
    const root = template.content.cloneNode(true);
    const put = (text, isLink) =>
      text.replace(/{(\w+)}/g, (_, key, at) => (isLink && at ? encodeURIComponent : String)(entry[key] ?? ""));
    for (const node of [root, ...all(":not(script,style)", root)]) {
      for (const child of node.childNodes) child.data &&= put(child.data);
      for (const { name, value } of [...(node.attributes ?? [])]) {
        const isLink = /^(href|src(set)?)$/.test(name);
        const text = put(value, isLink);
        if (isLink && !/^(https?:|data:image|[^:]*[/?#]|[^:]+$)/i.test(text)) node.removeAttribute(name);
        else if (isLink || /^(alt|title|value|data-|aria-)/.test(name)) node.setAttribute(name, text);
      }
    }
    for (const child of root.children) child.dataset.easeItem = entry.item_id;
    return root;
  }

  function show(spot, detail = { items: [] }) {
    const [template] = all("template", spot);
    const list = template?.content.firstChild && template.parentNode;
    if (own.has(list)) list.replaceChildren(...own.get(list));
    own.delete(list);
    if (spot.toggleAttribute("data-ease-filled", !!(list && detail.items[0]))) {
      own.set(list, [...list.childNodes]);
      list.replaceChildren(template, ...detail.items.map((entry) => copy(template, entry)));
    }
    spot.dispatchEvent(new CustomEvent("ease", { bubbles: true, detail }));
  }

  const screen = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes) {
      const shown = { placement: nameOf(target), item_ids: ids("item", target) };
      if (isIntersecting && isNew(JSON.stringify(shown))) log("showings", shown);
    }
  });

  // A change in another tab is no view of this one.
  async function fill(isElsewhere) {
    const turn = ++round;
    const { visitor, token } = who() ?? {};
    const earlier = sending;
    const next = location + visitor + user(token);
    screen.disconnect();
    if (scene !== next) {
      done.clear();
      for (const spot of spots()) show(spot);
    }
    scene = next;
    for (const item of ids("view")) if (isElsewhere !== true && isNew(item)) event("view", item);
    // The lists should know of the event that has just been sent.
    await earlier;
    if (turn !== round || !(visitor || given.anonymous)) return;

    // The hits of a search hold for one placement, so such an element has a call of its own.
    unique(spots().map((spot) => spot.dataset.easeAmong)).map(async (hits) => {
      const group = spots().filter((spot) => spot.dataset.easeAmong === hits);
      const body = {
        placements: unique(group.map(nameOf)),
        items: [...ids("view"), ...ids("page")],
        among: JSON.parse(hits ?? null),
        segment: given.segment,
        visitor,
      };
      const page = await (await post("page", body, token))?.json();
      if (turn !== round) return;
      group.map(async (spot) => {
        const detail = page?.placements?.[nameOf(spot)];
        show(spot, detail);
        // A listener that draws the list itself may have put a promise there.
        await detail?.drawn;
        if (detail && turn === round) screen.observe(spot);
      });
    });
  }

  function consent(agrees, options) {
    given = { ...options, agrees: agrees === true };
    if (given.agrees) {
      localStorage.ease = user(given.token);
      // The cookie lasts for a year.
      if (!given.visitor) keep(cookie() ?? random(), 31536e3);
    } else {
      delete localStorage.ease;
      keep("", 0);
    }
    fill();
  }

  function click({ target, button }) {
    const item = button < 2 && target.closest?.("[data-ease-item]");
    if (item) event("click", item.dataset.easeItem, nameOf(item.closest("[data-ease-placement]")));
  }

  function start() {
    // A theme and a tag manager may both have loaded the script.
    if (window.ease?.api) return;
    const early = window.ease?.calls ?? [];
    window.ease = (name, ...values) => ({ consent, event, fill })[name](...values);
    ease.api = api;
    // A wrong call must not take the others with it.
    early.map(async (call) => ease(...call));
    addEventListener("click", click, true);
    addEventListener("auxclick", click, true);
    addEventListener("storage", ({ key }) => key === "ease" && fill(true));
    // The back button shows a page as it was left, and runs none of its scripts again.
    addEventListener("pageshow", ({ persisted }) => persisted && fill((scene = "")));
  }

  if (document.readyState === "loading") addEventListener("DOMContentLoaded", start);
  else start();
}
