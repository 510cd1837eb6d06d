// The list of one modality's samples: those that the console holds, then files that it has not taken.

const BADGES = {
  good: ["Good", "good"],
  repeat: ["Repeat", ""],
  odd: ["Odd one out", "bad"],
  unsettled: ["No match yet", "warn"],
  taken: ["Already enrolled", "bad"],
  waiting: ["Checking", "info"],
  refused: ["Not usable", "bad"],
};

export const element = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};

/** A canvas, since the page may load pictures only from the console, which keeps none. */
export function thumbnail(base64) {
  const canvas = element("canvas", { ariaHidden: "true" });
  if (!base64) return canvas;
  createImageBitmap(new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))])).then((picture) => {
    Object.assign(canvas, { width: picture.width, height: picture.height });
    canvas.getContext("2d").drawImage(picture, 0, 0);
  });
  return canvas;
}

/** Draws the list anew, and leaves the keyboard's focus at the same place in it. */
export function showSamples(list, samples, onRemove) {
  const buttons = () => [...list.querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  list.replaceChildren(...samples.map((sample, index) => listItem(sample, index, onRemove)));
  if (focused >= 0) (buttons()[focused] ?? buttons().at(-1) ?? list.parentNode.querySelector("[type=file]")).focus();
}

function listItem(sample, index, onRemove) {
  const { label, part, verdict, picture, notes = [] } = sample;
  const [word, tone] = BADGES[verdict.kind];
  const title = `${index + 1}. ${label}${part ? ` (${part})` : ""}`;
  const badge = element("span", { className: `badge ${tone}` }, word);
  const text = element("span", {}, `${title} `, badge);
  const remove = element("button", { ariaLabel: `Remove ${title}`, onclick: () => onRemove(sample) }, "Remove");
  const remarks = [verdict.reason, ...notes].filter(Boolean).join("; ");
  return element("li", {}, picture ?? thumbnail(), text, remove, element("small", {}, remarks));
}
