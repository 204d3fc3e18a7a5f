// Keeps a row where it is while somebody is about to press one of its buttons.
import { keyOf, morph } from "./morph.js";

const RECENT_MS = 2500;
const ROW = "[data-live] li:has(button)";
let pointer = { x: -1, y: -1, at: -Infinity, rests: false };
let isDown = false;
let usesKeyboard = false;

export const isPressing = () => isDown;

for (const kind of ["pointermove", "pointerdown"]) {
  addEventListener(kind, (event) => {
    pointer = { x: event.clientX, y: event.clientY, at: performance.now(), rests: event.pointerType !== "touch" };
    isDown = event.buttons === 1 && (isDown || kind === "pointerdown");
    usesKeyboard &&= kind !== "pointerdown";
  });
}
for (const kind of ["pointerup", "pointercancel", "blur"]) addEventListener(kind, () => (isDown = false));
document.documentElement.addEventListener("mouseleave", () => (pointer.rests = false));
addEventListener("keydown", () => (usesKeyboard = true));

export function heldRow() {
  const pointed = document.elementFromPoint(pointer.x, pointer.y);
  const isOnButton = pointer.rests && pointed?.matches("li:not(.spent) button");
  const row = isOnButton || performance.now() - pointer.at < RECENT_MS ? pointed?.closest(ROW) : null;
  return row ?? (usesKeyboard ? document.activeElement.closest(ROW) : null);
}

// What the rows say is brought up to date, but none comes, goes or changes its buttons.
export function holdRows(part, fresh) {
  const unused = [...fresh.querySelectorAll("li[data-key]")];
  for (const row of part.querySelectorAll("li[data-key]:not(.spent)")) {
    const index = unused.findIndex((other) => keyOf(other) === keyOf(row));
    row.classList.toggle("left", index < 0);
    row.style.height = `${row.getBoundingClientRect().height}px`;
    if (index >= 0) morph(row.firstElementChild, unused.splice(index, 1)[0].firstElementChild);
  }
}

// What grows above the anchor is made up for by scrolling. That cannot make up for what shrinks, so with `isFirm` nothing may.
export function keepingInPlace(anchor, isFirm, change) {
  const top = anchor?.getBoundingClientRect().top;
  const leaveRoom = (more) => (document.body.style.minHeight = `${scrollY + innerHeight + more}px`);
  leaveRoom(0); // Or a shorter list would pull the page down.
  for (const part of document.querySelectorAll("[data-live]")) {
    part.style.minHeight = isFirm ? `${part.getBoundingClientRect().height}px` : "";
  }
  change();
  const drift = anchor?.isConnected ? anchor.getBoundingClientRect().top - top : 0;
  if (Math.abs(drift) >= 0.5) {
    leaveRoom(Math.max(0, drift));
    scrollBy(0, drift);
  }
}
