// Keeps each [data-live] part of the page current, and says so when it cannot.
import { settling } from "./actions.js";
import { morph } from "./morph.js";
import { heldRow, holdRows, isPressing, keepingInPlace } from "./still.js";

const STALE_MS = 5000;
const GIVE_UP_MS = 20000;
const SILENT = "The dashboard is not answering.";
const banner = document.getElementById("offline");
const parts = [...document.querySelectorAll("[data-live]")];
const shownRequest = new Map(); // For each part, so that a slow answer never replaces a newer one.
let requests = 0;
let heardAt = Date.now();
let returnedAt = 0; // To the tab, which is not kept fresh while it is hidden.
let refusal = "";

function showAge() {
  const age = Date.now() - heardAt;
  const isStale = Boolean(refusal) || age > STALE_MS;
  document.body.classList.toggle("stale", isStale);
  banner.hidden = !isStale;
  const since = new Date(heardAt).toTimeString().slice(0, 8);
  const cause = refusal || (Date.now() - returnedAt < STALE_MS ? "Catching up." : SILENT);
  const text = `${cause} This page is from ${since}.`;
  if (isStale && banner.textContent !== text) banner.textContent = text;
}

function hasSelection(part) {
  const selection = getSelection();
  return !selection.isCollapsed && part.contains(selection.anchorNode);
}

function show(page, request, anchor) {
  const row = anchor ? null : heldRow();
  settling(() =>
    keepingInPlace(anchor ?? row, Boolean(row), () => {
      for (const part of parts) {
        const fresh = page.getElementById(part.id);
        if (!fresh || shownRequest.get(part) > request) continue;
        shownRequest.set(part, request);
        const mayWait = !anchor && !page.querySelector("[data-problem]");
        const isHeld = mayWait && (part.contains(row) || hasSelection(part));
        part.classList.toggle("held", isHeld);
        if (!isHeld) morph(part, fresh);
        else if (!hasSelection(part)) holdRows(part, fresh);
      }
    }),
  );
}

// Returns the milliseconds that the dashboard took, without those of the link. `anchor` is for a change that the user asked for.
export async function refresh(kind = "all", anchor = null) {
  const [request, address] = [++requests, location.href];
  const headers = { "X-Part": kind, "X-Queue": document.body.dataset.queue ?? "" };
  const response = await fetch(address, { headers, signal: AbortSignal.timeout(GIVE_UP_MS) }).catch(() => null);
  const text = await response?.text().catch(() => null);
  const isOurs = response?.headers.has("Server-Timing");
  if (text == null || !response.ok) {
    refusal = text && isOurs ? text.trim() : SILENT;
  } else if (address === location.href) {
    [heardAt, refusal] = [Date.now(), ""];
    if (anchor || !isPressing()) show(new DOMParser().parseFromString(text, "text/html"), request, anchor);
  }
  showAge();
  return Number(response?.headers.get("Server-Timing")?.split("dur=")[1] ?? 0);
}

async function keepFresh(kind, pause) {
  const cost = document.hidden ? 0 : await refresh(kind);
  // What is costly to make, such as a search of a million lines, is asked for less often.
  setTimeout(keepFresh, kind === "all" ? Math.min(10000, Math.max(pause, 40 * cost)) : pause, kind, pause);
}

if (parts.length) {
  setTimeout(keepFresh, 1000, "status", 1000);
  if (parts.some((part) => part.dataset.live === "all")) setTimeout(keepFresh, 1500, "all", 2000);
  setInterval(showAge, 500);
  addEventListener("visibilitychange", () => {
    if (document.hidden) return;
    returnedAt = Date.now();
    showAge();
    refresh();
  });
  addEventListener("acted", () => refresh());
}
