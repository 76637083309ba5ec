"use strict";
{
const api = new URL("v1/", document.currentScript.src);
const own = new WeakMap(); // This keeps what a list replaced.
const done = new WeakMap();
let person; // It is set only while the visitor agrees.
let sending;
let round = 0;

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const ids = (name, root) => [...new Set(all(`[data-ease-${name}]`, root).map((e) => e.getAttribute(`data-ease-${name}`)))];
const spots = () => all("[data-ease-placement]");
const random = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const isNew = (key, value) => done.get(key) !== value && done.set(key, value);
const keep = (id, age) => (document.cookie = `ease_visitor=${id};path=/;samesite=lax;max-age=${age}`);

const post = (path, body, { token }) =>
	fetch(api + path, {
		method: "POST",
		body: JSON.stringify(body),
		headers: token ? { Authorization: `Bearer ${token}` } : {},
		keepalive: true, // The call outlives its page.
		signal: AbortSignal.timeout(5000),
	}).catch(() => {});

function log(path, entry, who = person) {
	const body = { [path]: [{ ...entry, visitor: who?.visitor, id: random() }] };
	async function send(pause) {
		if (!who || !person) return;
		const answer = await post(path, body, who);
		if (!(answer?.status < 500) && pause < 20000) setTimeout(send, pause, pause * 4);
	}
	sending = send(1000);
}

const event = (event, item_id, placement) => log("events", { event, item_id, placement });

// A value becomes text, or an address that runs no script.
function copy(template, entry) {
	const content = template.content.cloneNode(true);
	const put = (text, isLink) =>
		text.replace(/{(\w+)}/g, (_, key, at) => (isLink && at ? encodeURIComponent : String)(entry[key] ?? ""));
	for (const node of all(":not(script,style)", content)) {
		for (const child of node.childNodes) child.data &&= put(child.data);
		for (const { name, value } of [...node.attributes]) {
			const isLink = /^(href|src)$/.test(name);
			const text = put(value, isLink);
			if (isLink && !/^(https?:|data:image|[^:]*[/?#]|[^:]+$)/i.test(text)) node.removeAttribute(name);
			else if (isLink || /^(alt|title|value|data-|aria-)/.test(name)) node.setAttribute(name, text);
		}
	}
	for (const root of content.children) root.dataset.easeItem = entry.item_id;
	return content;
}

function show(spot, items) {
	const template = spot.querySelector("template");
	const list = template?.parentNode;
	if (own.has(list)) list.replaceChildren(...own.get(list));
	own.delete(list);
	if (!spot.toggleAttribute("data-ease-filled", !!(list && items[0]))) return;
	own.set(list, [...list.childNodes]);
	list.replaceChildren(template, ...items.map((entry) => copy(template, entry)));
}

const screen = new IntersectionObserver((changes) => {
	for (const { target, isIntersecting } of changes) {
		const shown = { placement: target.dataset.easePlacement, item_ids: ids("item", target) };
		if (isIntersecting && isNew(target, `${shown.item_ids}`)) log("showings", shown);
	}
});

async function fill(options) {
	const turn = ++round;
	await sending;
	if (!person) return;
	for (const { dataset } of all("[data-ease-view]")) {
		if (isNew(dataset, dataset.easeView)) event("view", dataset.easeView);
	}
	const items = [...ids("view"), ...ids("page")];
	const body = { placements: ids("placement"), items, ...person, ...options, token: undefined };
	const answer = spots()[0] && (await post("page", body, person));
	const page = answer?.ok && (await answer.json());
	if (!page || turn !== round) return;
	screen.disconnect();
	for (const spot of spots()) {
		const detail = page.placements[spot.dataset.easePlacement];
		if (!detail) continue;
		show(spot, detail.items);
		spot.dispatchEvent(new CustomEvent("ease", { bubbles: true, detail }));
		screen.observe(spot);
	}
}

function consent(agrees, options) {
	screen.disconnect();
	for (const spot of spots()) show(spot, []);
	const id = document.cookie.match(/(?:^|; )ease_visitor=([^;]+)/)?.[1];
	person = agrees === true && { ...options, visitor: options?.visitor || id || random() };
	if (!person && id) keep("", 0);
	if (person && !options?.visitor) keep(person.visitor, 365 * 86400);
	fill();
}

function click({ target, button }) {
	const item = button < 2 && target.closest?.("[data-ease-item]");
	if (item) event("click", item.dataset.easeItem, item.closest("[data-ease-placement]")?.dataset.easePlacement);
}

function start() {
	const early = window.ease?.calls ?? [];
	window.ease = (name, ...values) => ({ consent, event, fill })[name](...values);
	for (const call of early) ease(...call);
	for (const name of ["click", "auxclick"]) addEventListener(name, click, true);
	addEventListener("pageshow", ({ persisted }) => persisted && fill());
}

if (document.readyState === "loading") addEventListener("DOMContentLoaded", start);
else start();
}
