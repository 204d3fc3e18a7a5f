// Sends each action once, without leaving the page, and tells what came of it.

const SETTLE_MS = 600; // Longer than a double click, and than it takes to see that the page has moved.
const BUTTONS = "form[method=post] button";
const notice = document.getElementById("notice");
const unanswered = new Map(); // The name of each action whose answer was lost, so that a second try is the same request.
const restsUntil = new WeakMap();
let pressedAt = -Infinity;
let noticeTimer;

function wake(button) {
  const isResting = performance.now() < restsUntil.get(button) - 5;
  if (!isResting && !button.hasAttribute("aria-busy") && !button.closest(".spent")) button.removeAttribute("aria-disabled");
}

function rest(button) {
  button.setAttribute("aria-disabled", "true");
  restsUntil.set(button, performance.now() + SETTLE_MS);
  setTimeout(wake, SETTLE_MS, button);
}

// A button that `change` puts where none or another was takes no press for a moment.
export function settling(change) {
  const places = () =>
    [...document.querySelectorAll(BUTTONS)].map((button) => ({ button, box: button.getBoundingClientRect() }));
  const before = new Map(places().map(({ button, box }) => [button, { box, action: button.form.dataset.action }]));
  change();
  for (const { button, box } of places()) {
    const old = before.get(button);
    const hasMoved = old && Math.hypot(old.box.x - box.x, old.box.y - box.y) > 2 && !button.matches(":focus-visible");
    if (hasMoved || old?.action !== button.form.dataset.action) rest(button);
  }
}

function hideNotice() {
  if (notice.matches(":hover, :focus-within")) noticeTimer = setTimeout(hideNotice, 1000);
  else notice.replaceChildren();
}

function tell(content, isGood) {
  const message = typeof content === "string" ? Object.assign(document.createElement("p"), { textContent: content }) : content;
  settling(() => notice.replaceChildren(message));
  notice.classList.toggle("bad", !isGood);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(hideNotice, isGood && !message.querySelector("button") ? 5000 : 15000);
}

async function send(form) {
  const action = form.dataset.action;
  if (!unanswered.has(action)) unanswered.set(action, crypto.getRandomValues(new Uint32Array(3)).join("-"));
  const body = new URLSearchParams(new FormData(form));
  body.set("once", unanswered.get(action));
  const response = await fetch(form.action, { method: "POST", body, headers: { Accept: "text/html" } });
  const isOurs = response.headers.has("Server-Timing");
  if (!isOurs && response.status >= 500) throw new Error("A proxy has lost the dashboard.");
  const text = isOurs ? await response.text() : `A proxy refused that, with status ${response.status}.`;
  if (response.status < 500) unanswered.delete(action);
  tell(new DOMParser().parseFromString(text, "text/html").getElementById("outcome") ?? text, isOurs && response.ok);
  return isOurs && response.ok;
}

addEventListener(
  "click",
  (event) => {
    const button = event.target.closest(`${BUTTONS}[aria-disabled]`);
    if (!button) return;
    event.preventDefault();
    const isSecondClick = performance.now() - pressedAt < 2 * SETTLE_MS || button.hasAttribute("aria-busy");
    if (!isSecondClick && !button.closest(".spent")) tell("The page moved just as you pressed, so nothing was done.", false);
  },
  { capture: true },
);

addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  const button = form.querySelector("button");
  const row = form.closest("li[data-leaves]");
  pressedAt = performance.now();
  button.setAttribute("aria-busy", "true");
  rest(button);
  try {
    if (await send(form)) {
      for (const input of form.querySelectorAll("[type=number]")) input.defaultValue = input.value;
      form.reset();
      row?.classList.add("spent");
      row?.querySelectorAll("button").forEach(rest);
    }
  } catch {
    tell("No answer came, so this may or may not have been done. It is safe to press again.", false);
  }
  button.removeAttribute("aria-busy");
  rest(button);
  dispatchEvent(new Event("acted"));
});

notice.addEventListener("click", (event) => event.target.closest("form") || settling(() => notice.replaceChildren()));
document.body.classList.add("guarded"); // Until now the buttons took no press.
