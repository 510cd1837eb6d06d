// Keeps a page's regions up to date. The console draws them, so users' text is escaped in one place.

import { follow } from "./requests.js";

const live = document.querySelector("[data-events]");
const lost = document.getElementById("lost");

function redraw(regions) {
  for (const [id, html] of Object.entries(regions)) {
    const region = document.getElementById(id);
    const fresh = region.cloneNode();
    fresh.innerHTML = html;
    if (fresh.isEqualNode(region)) continue;
    const focusable = () => [...region.querySelectorAll("a, button")];
    const focused = focusable().indexOf(document.activeElement);
    region.replaceChildren(...fresh.childNodes);
    if (focused >= 0) focusable()[Math.min(focused, focusable().length - 1)]?.focus({ preventScroll: true });
  }
  [live.hidden, lost.hidden] = [false, true];
}

follow(live.dataset.events, redraw, () => ([live.hidden, lost.hidden] = [true, false]));
