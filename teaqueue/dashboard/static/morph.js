// Changes an element to be like another, keeping the nodes that stay, and with them focus, scrolling and typing.

const KEPT_BY_SCRIPTS = new Set(["aria-disabled", "aria-busy"]);

export const keyOf = (node) => node.dataset?.key ?? node.id ?? "";

function copyAttributes(old, fresh) {
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !KEPT_BY_SCRIPTS.has(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

export function morph(old, fresh) {
  const unused = new Set(old.childNodes);
  const pairs = [...fresh.childNodes].map((node) => {
    for (const candidate of unused) {
      // A row that was acted on is never taken for its twin.
      if (candidate.nodeName !== node.nodeName || keyOf(candidate) !== keyOf(node) || candidate.classList?.contains("spent")) continue;
      unused.delete(candidate);
      return [candidate, node];
    }
    return [node, node];
  });
  for (const node of unused) node.remove();
  pairs.forEach(([kept, node], index) => {
    if (old.childNodes[index] !== kept) old.insertBefore(kept, old.childNodes[index] ?? null);
    if (kept.isEqualNode(node)) return;
    if (kept.nodeType !== Node.ELEMENT_NODE) return void (kept.nodeValue = node.nodeValue);
    copyAttributes(kept, node);
    morph(kept, node);
  });
}
