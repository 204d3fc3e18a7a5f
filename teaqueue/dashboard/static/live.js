// Keeps each [data-live] part of the page current, and sends actions without leaving the page.
"use strict";

const notice = document.getElementById("notice");
const parts = [...document.querySelectorAll("[data-live]")];
let isPressing = false;
let noticeTimer;

function isInUse(part) {
  const selection = getSelection();
  return isPressing || (!selection.isCollapsed && part.contains(selection.anchorNode));
}

async function refresh(part, isAfterAction) {
  const response = await fetch(location.href, { headers: { "X-Part": part.id } });
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById(part.id);
  // Rows must not move under a pointer that is about to press Cancel.
  const isAimedAt = !isAfterAction && matchMedia("(hover: hover)").matches && part.querySelector("li button:hover");
  if (fresh.innerHTML === part.innerHTML || isInUse(part) || isAimedAt) return;
  const target = (element) => element.href ?? element.form?.action;
  const focused = part.contains(document.activeElement) && target(document.activeElement);
  part.replaceChildren(...fresh.childNodes);
  if (focused) [...part.querySelectorAll("a, button")].find((each) => target(each) === focused)?.focus({ preventScroll: true });
}

async function keepFresh(part) {
  const started = performance.now();
  if (!document.hidden) {
    document.getElementById("offline").hidden = await refresh(part).then(() => true, () => false);
  }
  // A part that is costly to make, such as a search of a million lines, is asked for less often.
  const pause = part.id === "summary" ? 1000 : Math.max(2000, 50 * (performance.now() - started));
  setTimeout(keepFresh, Math.min(pause, 30000), part);
}

function tell(text, isGood) {
  Object.assign(notice, { textContent: text, className: isGood ? "" : "bad", hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), isGood ? 3000 : 10000);
}

addEventListener("pointerdown", () => (isPressing = true));
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (isPressing = false));

addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  try {
    const response = await fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    tell(await response.text(), response.ok);
    if (response.ok) form.reset();
    await Promise.all(parts.map((part) => refresh(part, true)));
  } catch {
    tell("The dashboard is not answering.", false);
  }
});

for (const part of parts) setTimeout(keepFresh, 1000, part);
